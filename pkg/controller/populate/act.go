package populate

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/internal/names"
	"github.com/decant-project/decant/internal/record"
	"github.com/decant-project/decant/pkg/controller/internal/change"
	"github.com/decant-project/decant/pkg/controller/internal/hold"
	"github.com/decant-project/decant/pkg/controller/internal/quota"
	"github.com/decant-project/decant/pkg/controller/internal/workerpod"
	"github.com/decant-project/decant/pkg/worker"
)

// refusal is an API error, with the namespace of the write and the words for it.
type refusal struct {
	error
	namespace string
	explain   func(answer string) *hold.Hold
}

func (r refusal) Unwrap() error { return r.error }

// act makes a plan's writes in the one safe order: what adds, then the record, then what removes.
func (r *reconciler) act(ctx context.Context, p *plan) error {
	if !p.followed {
		r.progress.Drop(p.key)
	}
	r.admit(p)
	err := r.add(ctx, p)
	if change.IsStale(err) {
		return err
	}
	if refused, ok := errors.AsType[refusal](err); ok && p.reports {
		p.explain(refused)
		if quota.Refusal(refused.error, refused.namespace) != nil {
			err = nil // A change to the quota wakes the claim.
		}
		if !p.busy {
			r.leave(p.key)
		}
	}
	if failed := r.report(ctx, p); failed != nil {
		return failed
	}
	return errors.Join(err, r.removeHelpers(ctx, p))
}

// admit keeps the limits on workers. If there is no place, the plan starts nothing.
func (r *reconciler) admit(p *plan) {
	switch {
	case p.busy:
		r.occupy(p.key, p.workerKind())
	case len(p.starts) == 0 || !limited(p.workerKind()):
		r.leave(p.key)
	case p.workerKind() == worker.Receive && !r.copies.Enter(p.key, p.settings.MaxCopies):
		p.starts = nil
		p.wait(p.scheduledPhase(), hold.Queued("copies", p.settings.MaxCopies, names.Prefix+"max-copies"))
	case !r.workers.Enter(p.key, p.settings.MaxWorkers):
		p.starts = nil
		p.wait(p.scheduledPhase(), hold.Queued("workers", p.settings.MaxWorkers, names.Prefix+"max-workers"))
	}
}

func (r *reconciler) occupy(claim types.NamespacedName, kind worker.Kind) {
	if r.workers.Occupy(claim); kind == worker.Receive {
		r.copies.Occupy(claim)
	}
}

func (r *reconciler) leave(claim types.NamespacedName) {
	r.workers.Leave(claim)
	r.copies.Leave(claim)
}

func (r *reconciler) add(ctx context.Context, p *plan) error {
	forVolume := func(answer string) *hold.Hold { return hold.VolumeRefused(p.key.Name, answer) }
	if len(p.creates)+len(p.starts) > 0 {
		if err := r.confirm(ctx, p); err != nil {
			return err
		}
	}
	for _, object := range p.creates {
		if err := r.client.Create(ctx, object); err != nil {
			return refusal{err, object.GetNamespace(), forVolume}
		}
	}
	for _, spec := range p.starts {
		pod := workerpod.Build(spec, workerpod.Cluster{Image: r.WorkerImage, Settings: p.settings, Issuer: r.Workers.Issuer(), Limits: p.limits[spec.Claim.Namespace]})
		if err := r.client.Create(ctx, pod); err != nil {
			return errors.Join(refusal{err, pod.Namespace, hold.WorkerRefused}, r.giveKeys(ctx, p))
		}
		if workerpod.Issuer(pod) != "" {
			p.unkeyed = append(p.unkeyed, pod)
		}
	}
	if err := r.giveKeys(ctx, p); err != nil {
		return err
	}
	for _, edit := range p.patches {
		if err := change.Patch(ctx, r.client, edit.before, edit.after); err != nil {
			return refusal{err, edit.after.GetNamespace(), forVolume}
		}
	}
	return nil
}

// confirm asks the API server before anything is made. A cache that has yet to
// show a claim as full would otherwise start a worker that overwrites it.
func (r *reconciler) confirm(ctx context.Context, p *plan) error {
	var seen []client.Object
	if !record.Staged(p.claim) && p.volume != nil {
		seen = append(seen, p.volume)
	} else if p.stageVolume != nil {
		seen = append(seen, p.stageVolume)
	}
	if p.source != nil && p.source.Grant.Source.UID != "" && p.source.Object() != nil {
		seen = append(seen, p.source.Object())
	}
	if len(p.starts) == 0 || p.stored.Touched {
		return change.Confirm(ctx, r.live, append(seen, p.claim)...)
	}
	if err := change.Confirm(ctx, r.live, seen...); err != nil {
		return err
	}
	// This write confirms the claim, and outlives a worker that writes and vanishes unseen.
	p.record.Touched = true
	return r.report(ctx, p)
}

// giveKeys makes the Secret of each worker that is still starting. Decant cannot
// read Secrets, so it remembers that it did, until a new leader or a new warning casts doubt.
func (r *reconciler) giveKeys(ctx context.Context, p *plan) error {
	stored, _ := r.keyed.LoadAndDelete(p.key)
	given, _ := stored.(map[types.UID]string)
	if len(p.unkeyed) == 0 {
		return nil
	}
	kept := map[types.UID]string{}
	maps.Copy(kept, given)
	r.keyed.Store(p.key, kept)
	for _, pod := range p.unkeyed {
		doubt := "none"
		if warning := p.warnings[pod.UID]; workerpod.LacksKeys(warning) {
			doubt = warning.ResourceVersion
		}
		if kept[pod.UID] == doubt {
			continue
		}
		// The name follows from the request. A pod's own labels are the tenant's to change.
		kind := p.workerKind()
		if pod.Name == names.WorkerPod(worker.Send, string(p.claim.UID)) {
			kind = worker.Send
		}
		cert, key, ca, err := r.Workers.Issue(worker.Name(kind, string(p.claim.UID)))
		if err == nil {
			err = client.IgnoreAlreadyExists(r.client.Create(ctx, workerpod.Secret(pod, workerpod.Keys{Cert: cert, Key: key, CA: ca, ProxyCA: p.proxyCA})))
		}
		if err != nil {
			return refusal{err, pod.Namespace, hold.WorkerRefused}
		}
		kept[pod.UID] = doubt
	}
	return nil
}

// explain turns a refused write into the claim's status. A clone that the
// source's namespace has no quota for is copied instead, under the target's.
func (p *plan) explain(refused refusal) {
	p.notices = nil
	short := quota.Refusal(refused.error, refused.namespace)
	switch {
	case short == nil:
		p.wait(p.record.Phase, refused.explain(refused.Error()))
	case p.storageSide() && refused.namespace != p.key.Namespace && !p.record.Preset:
		p.fallBack(obstacle{hold.ExceededQuota, "the source's namespace has no quota to spare for the storage to clone in"})
		p.wait(p.waitingPhase(), hold.Cloning(p.source.String(), string(p.record.Strategy)))
	default:
		p.wait(p.record.Phase, short)
	}
}

// removeHelpers deletes what is no longer needed. A helper that outlived its
// claim is deleted only if the API server agrees that the claim is gone.
func (r *reconciler) removeHelpers(ctx context.Context, p *plan) error {
	var current *corev1.PersistentVolumeClaim
	for _, object := range p.removes {
		if object.GetDeletionTimestamp() != nil {
			continue
		}
		if p.claim == nil || !p.madeForClaim(object) {
			if current == nil {
				current = &corev1.PersistentVolumeClaim{}
				if err := r.live.Get(ctx, p.key, current); client.IgnoreNotFound(err) != nil {
					return err
				}
			}
			if object.GetLabels()[names.HelperFor] == string(current.UID) {
				return change.ErrStale
			}
		}
		if err := change.Delete(ctx, r.client, object); err != nil {
			return err
		}
	}
	return nil
}
