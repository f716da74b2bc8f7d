from dryfit.formats.convert import karpenter, policies, settings, workloads

KINDS = {
    "NodePool": (karpenter.node_pool, 0),
    "EC2NodeClass": (karpenter.node_class, 0),
    **{k: (workloads.replicated, 1) for k in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")},
    "Job": (workloads.job, 1),
    "CronJob": (workloads.cron_job, 1),
    "Pod": (workloads.pod, 1),
    "ResourceQuota": (policies.quota, 1),
    "LimitRange": (policies.limit_range, 1),
    "PriorityClass": (policies.priority_class, 0),
    "RuntimeClass": (policies.runtime_class, 0),
    "Namespace": (policies.namespace, 0),
    "StorageClass": (policies.storage_class, 0),
    "PersistentVolumeClaim": (policies.volume_claim, 1),
    "HorizontalPodAutoscaler": (workloads.autoscaler, 1),
    "PodDisruptionBudget": (workloads.disruption_budget, 1),
    "Scenario": (settings.settings, 0),
}
