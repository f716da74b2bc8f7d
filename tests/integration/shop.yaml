# One node with one pod on it. No controller runs, so what they would create is written out.
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {env: prod}}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: default}
spec:
  role: node
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {cluster: shop}}]
  securityGroupSelectorTerms: [{tags: {cluster: shop}}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: default}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}]
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata: {name: default-abcde, labels: {karpenter.sh/nodepool: default}}
spec:
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
  requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.xlarge]}]
status:
  nodeName: node-a
  providerID: aws:///us-east-1a/i-0a
  capacity: {cpu: "4", memory: 15155Mi, pods: "58"}
  allocatable: {cpu: 3920m, memory: 14162Mi, pods: "58"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-a
  labels:
    karpenter.sh/nodepool: default
    karpenter.sh/capacity-type: on-demand
    karpenter.sh/registered: "true"
    karpenter.sh/initialized: "true"
    kubernetes.io/arch: amd64
    kubernetes.io/os: linux
    node.kubernetes.io/instance-type: m5.xlarge
    topology.kubernetes.io/region: us-east-1
    topology.kubernetes.io/zone: us-east-1a
spec: {providerID: "aws:///us-east-1a/i-0a"}
status:
  capacity: {cpu: "4", memory: 15600Mi, pods: "58"}
  allocatable: {cpu: 3920m, memory: 14607Mi, pods: "58"}
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: web
        args: [--token=must-not-be-kept]
        env:
        - {name: PASSWORD, value: must-not-be-kept}
        - {name: VM_MEMORY_OVERHEAD_PERCENT, value: must-not-be-kept}
        readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: Authorization, value: must-not-be-kept}]}}
        livenessProbe: {exec: {command: [check, must-not-be-kept]}}
        resources: {requests: {cpu: "1", memory: 1Gi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-5d8f7-a
  namespace: shop
  labels: {app: web, pod-template-hash: 5d8f7}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8f7, uid: web-5d8f7, controller: true}]
spec:
  nodeName: node-a
  containers:
  - name: web
    image: web
    env: [{name: PASSWORD, value: must-not-be-kept}]
    resources: {requests: {cpu: "1", memory: 1Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: karpenter
  namespace: kube-system
  labels: {app.kubernetes.io/name: karpenter, app.kubernetes.io/version: 1.13.0}
spec:
  replicas: 0
  selector: {matchLabels: {app.kubernetes.io/name: karpenter}}
  template:
    metadata: {labels: {app.kubernetes.io/name: karpenter}}
    spec:
      containers:
      - name: controller
        image: karpenter/controller:1.13.0
        env:
        - {name: VM_MEMORY_OVERHEAD_PERCENT, value: "0.05"}
        - {name: AWS_SECRET_ACCESS_KEY, value: must-not-be-kept}
---
apiVersion: v1
kind: Secret
metadata: {name: db, namespace: shop}
stringData: {password: must-not-be-kept}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web, namespace: shop}
data: {password: must-not-be-kept}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: all-but-nodes-and-node-claims}
rules:
- apiGroups: [apps, batch, autoscaling, policy, storage.k8s.io, scheduling.k8s.io, node.k8s.io, karpenter.k8s.aws]
  resources: ["*"]
  verbs: [list]
- apiGroups: ["", karpenter.sh]
  resources: [pods, namespaces, resourcequotas, limitranges, persistentvolumeclaims, persistentvolumes, nodepools]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: viewer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: all-but-nodes-and-node-claims}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: viewer}]
