package workerpod

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// fit moves a container's requests and limits just far enough to pass a namespace's LimitRanges.
func fit(wanted corev1.ResourceRequirements, ranges []corev1.LimitRange) corev1.ResourceRequirements {
	fitted := *wanted.DeepCopy()
	var rules []corev1.LimitRangeItem
	for _, limitRange := range ranges {
		for _, rule := range limitRange.Spec.Limits {
			if rule.Type == corev1.LimitTypeContainer || rule.Type == corev1.LimitTypePod {
				rules = append(rules, rule)
			}
		}
	}
	for _, rule := range rules {
		clamp(fitted.Requests, rule)
		clamp(fitted.Limits, rule)
	}
	for _, rule := range rules {
		for name, ratio := range rule.MaxLimitRequestRatio {
			limit, limited := fitted.Limits[name]
			request, requested := fitted.Requests[name]
			if !limited || !requested || ratio.MilliValue() < 1000 {
				continue
			}
			least := resource.NewMilliQuantity((limit.MilliValue()*1000+ratio.MilliValue()-1)/ratio.MilliValue(), limit.Format)
			if name != corev1.ResourceCPU {
				least.RoundUp(0)
			}
			if request.Cmp(*least) < 0 {
				fitted.Requests[name] = *least
			}
		}
	}
	return fitted
}

func clamp(amounts corev1.ResourceList, rule corev1.LimitRangeItem) {
	for name, amount := range amounts {
		if most, ok := rule.Max[name]; ok && amount.Cmp(most) > 0 {
			amounts[name] = most
		}
		if least, ok := rule.Min[name]; ok && amount.Cmp(least) < 0 {
			amounts[name] = least
		}
	}
}
