# One NodePool cannot say "or"
# Two pools stand in for "large c and m, or r from 8 CPUs". The one whose name sorts last takes every pod, and costs more.
apiVersion: dryfit/v1
kind: Scenario
metadata: {name: either-or}
spec:
  duration: 1h
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  role: KarpenterNodeRole
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: shop}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: shop}}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: arm-compute}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
      - {key: kubernetes.io/arch, operator: In, values: [arm64]}
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m]}
      - {key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ["15"]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: arm-memory}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
      - {key: kubernetes.io/arch, operator: In, values: [arm64]}
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
      - {key: karpenter.k8s.aws/instance-category, operator: In, values: [r]}
      - {key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ["7"]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: encoder, namespace: media}
spec:
  replicas: 15
  selector: {matchLabels: {app: encoder}}
  template:
    metadata: {labels: {app: encoder}}
    spec:
      containers:
      - {name: encoder, image: encoder, resources: {requests: {cpu: "2", memory: 2Gi}}}
