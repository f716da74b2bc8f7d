# Nodes launch for ever
# Karpenter expects 6Mi more of a c6g.medium than it has, so a pod gets node after node and never runs.
apiVersion: dryfit/v1
kind: Scenario
metadata: {name: memory-loop}
spec:
  duration: 15m
  karpenter:
    # From 1.1 it learns a node's real memory.
    version: "1.0"
  nodes:
    # status.capacity.memory of such a node
    measuredMemory:
    - instanceType: c6g.medium
      amiFamily: Bottlerocket
      capacity: 1872664Ki
  billing:
    # as a monitoring vendor might charge
    nodeFeeUsdPerHour: 0.03
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: small
spec:
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 1m
  template:
    spec:
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: bottlerocket
      requirements:
      - key: karpenter.sh/capacity-type
        operator: In
        values: [on-demand]
      - key: karpenter.k8s.aws/instance-family
        operator: In
        values: [c6g]
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: bottlerocket
spec:
  role: node
  amiSelectorTerms:
  - alias: bottlerocket@latest
  subnetSelectorTerms:
  - tags: {karpenter.sh/discovery: demo}
  securityGroupSelectorTerms:
  - tags: {karpenter.sh/discovery: demo}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: indexer
  namespace: search
spec:
  replicas: 1
  selector:
    matchLabels: {app: indexer}
  template:
    metadata:
      labels: {app: indexer}
    spec:
      containers:
      - name: indexer
        image: indexer:1
        resources:
          requests: {cpu: 100m, memory: 1390Mi}
