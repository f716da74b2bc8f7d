# A spot outage and a lost zone
# Spot runs out, then a zone goes down.
apiVersion: dryfit/v1
kind: Scenario
metadata: {name: bad-day}
spec:
  zones: [us-east-1a, us-east-1b, us-east-1c]
  duration: 6h
  events:
  # EC2 takes back every spot node, and has
  # no more for half an hour.
  - at: 2h
    until: 2h30m
    unavailable: {capacityTypes: [spot]}
  - {at: 2h, interrupt: {nodes: 100%}}
  # A database replica cannot leave the zone
  # of its volume, so it waits.
  - {at: 4h, until: 4h30m, loseZone: us-east-1b}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: default
spec:
  limits: {cpu: 200}
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 10m
  template:
    spec:
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: default
      requirements:
      - key: karpenter.sh/capacity-type
        operator: In
        values: [spot, on-demand]
      - key: karpenter.k8s.aws/instance-family
        operator: In
        values: [c6a, c6i, m6a, m6i]
      - key: karpenter.k8s.aws/instance-size
        operator: In
        values: [xlarge, 2xlarge]
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: default
spec:
  role: KarpenterNodeRole-video
  amiSelectorTerms:
  - alias: al2023@latest
  subnetSelectorTerms:
  - tags: {karpenter.sh/discovery: video}
  securityGroupSelectorTerms:
  - tags: {karpenter.sh/discovery: video}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp3}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: video}
spec:
  replicas: 18
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector: {matchLabels: {app: api}}
      containers:
      - name: api
        image: video/api
        resources:
          requests: {cpu: 1, memory: 2Gi}
---
# Spot only: it waits for the outage to end.
apiVersion: apps/v1
kind: Deployment
metadata: {name: transcoder, namespace: video}
spec:
  replicas: 6
  selector: {matchLabels: {app: transcoder}}
  template:
    metadata: {labels: {app: transcoder}}
    spec:
      nodeSelector: {karpenter.sh/capacity-type: spot}
      containers:
      - name: transcoder
        image: video/transcoder
        resources:
          requests: {cpu: 3, memory: 4Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: database, namespace: video}
spec:
  replicas: 3
  serviceName: database
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: database}}
  template:
    metadata: {labels: {app: database}}
    spec:
      nodeSelector: {karpenter.sh/capacity-type: on-demand}
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: database}}
      containers:
      - name: database
        image: video/database
        resources:
          requests: {cpu: 3, memory: 12Gi}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      storageClassName: gp3
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 100Gi}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: aws-node, namespace: kube-system}
spec:
  selector: {matchLabels: {app: aws-node}}
  template:
    metadata: {labels: {app: aws-node}}
    spec:
      tolerations: [{operator: Exists}]
      containers:
      - name: aws-node
        image: kube-system/aws-node
        resources:
          requests: {cpu: 50m, memory: 64Mi}
