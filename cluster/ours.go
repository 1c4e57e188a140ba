package cluster

// The marks that node-optimizer sets, and the one that its users set.
const (
	// AnnotationClaim is on a node that a run has cordoned or added. Its value
	// records what the run changed there, so that only that is undone.
	AnnotationClaim = "node-optimizer.io/claim"
	// AnnotationReleased is on a pod that was taken out of its ReplicaSet for a
	// surge. Its value is the pod-template-hash to put back.
	AnnotationReleased = "node-optimizer.io/released-from"
	// AnnotationAllowGap, set to "true" on a workload or its pods, lets the last
	// Ready pod go before its successor is Ready.
	AnnotationAllowGap = "node-optimizer.io/allow-gap"
)

// Marks of Kubernetes and cluster-autoscaler that node-optimizer sets for a while.
const (
	AnnotationScaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	LabelExcludeFromBalancers   = "node.kubernetes.io/exclude-from-external-load-balancers"
)
