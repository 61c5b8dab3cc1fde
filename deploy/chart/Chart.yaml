apiVersion: v2
name: decant
description: Fills Kubernetes volumes with disk images, through KubeVirt's CDI API
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
