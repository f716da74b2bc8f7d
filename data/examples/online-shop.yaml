# An online shop
# Spot, Graviton, GPUs and a quota too small.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
spec:
  weight: 50
  limits: {cpu: 400}
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 15m
    budgets: [{nodes: 20%}]
  template:
    spec:
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: default
      requirements:
      - key: karpenter.sh/capacity-type
        operator: In
        values: [on-demand]
      - key: kubernetes.io/arch
        operator: In
        values: [amd64, arm64]
      - key: karpenter.k8s.aws/instance-category
        operator: In
        values: [c, m, r]
      - key: karpenter.k8s.aws/instance-generation
        operator: Gt
        values: ["5"]
      - key: karpenter.k8s.aws/instance-cpu
        operator: In
        values: ["4", "8", "16"]
---
# Spot nodes, for work that can be interrupted.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: batch
spec:
  limits: {cpu: 200}
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 5m
  template:
    spec:
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: default
      taints:
      - {key: batch, effect: NoSchedule}
      requirements:
      - key: karpenter.sh/capacity-type
        operator: In
        values: [spot]
      - key: karpenter.k8s.aws/instance-family
        operator: In
        values: [c6a, c6i, c7a, c7i, c8a, c8i, m6a, m6i, m7a, m7i, m8a, m8i]
      - key: karpenter.k8s.aws/instance-size
        operator: In
        values: [2xlarge, 4xlarge]
---
# GPU nodes, kept free of other pods by the taint.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: gpu
spec:
  limits: {nvidia.com/gpu: 4}
  disruption:
    consolidationPolicy: WhenEmpty
    consolidateAfter: 30m
  template:
    spec:
      nodeClassRef:
        group: karpenter.k8s.aws
        kind: EC2NodeClass
        name: default
      taints:
      - {key: nvidia.com/gpu, effect: NoSchedule}
      requirements:
      - key: karpenter.sh/capacity-type
        operator: In
        values: [on-demand]
      - key: karpenter.k8s.aws/instance-family
        operator: In
        values: [g5, g6]
      - key: karpenter.k8s.aws/instance-size
        operator: In
        values: [xlarge, 2xlarge]
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: default
spec:
  role: KarpenterNodeRole-shop
  amiSelectorTerms:
  - alias: al2023@latest
  subnetSelectorTerms:
  - tags: {karpenter.sh/discovery: shop}
  securityGroupSelectorTerms:
  - tags: {karpenter.sh/discovery: shop}
  blockDeviceMappings:
  - deviceName: /dev/xvda
    ebs: {volumeSize: 80Gi, volumeType: gp3}
---
# Too small for the namespace's workloads.
# Raise requests.cpu to see what the rest costs.
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: analytics}
spec:
  hard: {requests.cpu: "40", requests.memory: 200Gi}
---
apiVersion: v1
kind: LimitRange
metadata: {name: defaults, namespace: shop}
spec:
  limits:
  - type: Container
    defaultRequest: {cpu: 100m, memory: 128Mi}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp3}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: storefront, namespace: shop}
spec:
  replicas: 24
  selector: {matchLabels: {app: storefront}}
  template:
    metadata: {labels: {app: storefront}}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: storefront}}
      containers:
      - name: storefront
        image: shop/storefront
        resources:
          requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: catalog, namespace: shop}
spec:
  replicas: 12
  selector: {matchLabels: {app: catalog}}
  template:
    metadata: {labels: {app: catalog}}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: catalog}}
      containers:
      - name: catalog
        image: shop/catalog
        resources:
          requests: {cpu: 750m, memory: 1536Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop}
spec:
  replicas: 9
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: cart}}
      containers:
      - name: cart
        image: shop/cart
        resources:
          requests: {cpu: 250m, memory: 512Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 6
  selector: {matchLabels: {app: checkout}}
  template:
    metadata: {labels: {app: checkout}}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: checkout}}
      containers:
      - name: checkout
        image: shop/checkout
        resources:
          requests: {cpu: 1, memory: 2Gi}
---
# Its image is built for x86 only.
apiVersion: apps/v1
kind: Deployment
metadata: {name: payments, namespace: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: payments}}
  template:
    metadata: {labels: {app: payments}}
    spec:
      nodeSelector: {kubernetes.io/arch: amd64}
      containers:
      - name: payments
        image: shop/payments
        resources:
          requests: {cpu: 1, memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: accounts, namespace: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: accounts}}
  template:
    metadata: {labels: {app: accounts}}
    spec:
      containers:
      - name: accounts
        image: shop/accounts
        resources:
          requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: inventory, namespace: shop}
spec:
  replicas: 4
  selector: {matchLabels: {app: inventory}}
  template:
    metadata: {labels: {app: inventory}}
    spec:
      containers:
      - name: inventory
        image: shop/inventory
        resources:
          requests: {cpu: 500m, memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: reviews, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: reviews}}
  template:
    metadata: {labels: {app: reviews}}
    spec:
      containers:
      - name: reviews
        image: shop/reviews
        resources:
          requests: {cpu: 250m, memory: 768Mi}
---
# No requests: the LimitRange gives it some.
apiVersion: apps/v1
kind: Deployment
metadata: {name: mailer, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: mailer}}
  template:
    metadata: {labels: {app: mailer}}
    spec:
      containers:
      - name: mailer
        image: shop/mailer
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: thumbnails, namespace: shop}
spec:
  replicas: 16
  selector: {matchLabels: {app: thumbnails}}
  template:
    metadata: {labels: {app: thumbnails}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: batch}
      tolerations: [{key: batch, operator: Exists}]
      containers:
      - name: thumbnails
        image: shop/thumbnails
        resources:
          requests: {cpu: 1, memory: 1Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres, namespace: data}
spec:
  replicas: 3
  serviceName: postgres
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: postgres}}
  template:
    metadata:
      labels: {app: postgres}
      annotations: {karpenter.sh/do-not-disrupt: "true"}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: postgres}}
      containers:
      - name: postgres
        image: data/postgres
        resources:
          requests: {cpu: 4, memory: 24Gi}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      storageClassName: gp3
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 200Gi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis, namespace: data}
spec:
  replicas: 3
  serviceName: redis
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: redis}}
  template:
    metadata: {labels: {app: redis}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector: {matchLabels: {app: redis}}
      containers:
      - name: redis
        image: data/redis
        resources:
          requests: {cpu: 1, memory: 8Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: kafka, namespace: data}
spec:
  replicas: 3
  serviceName: kafka
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: kafka}}
  template:
    metadata: {labels: {app: kafka}}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: kafka}}
      containers:
      - name: kafka
        image: data/kafka
        resources:
          requests: {cpu: 2, memory: 12Gi}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      storageClassName: gp3
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 500Gi}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: search, namespace: data}
spec:
  replicas: 3
  serviceName: search
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector: {matchLabels: {app: search}}
      containers:
      - name: search
        image: data/search
        resources:
          requests: {cpu: 2, memory: 16Gi}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      storageClassName: gp3
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 100Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: clickstream, namespace: analytics}
spec:
  replicas: 12
  selector: {matchLabels: {app: clickstream}}
  template:
    metadata: {labels: {app: clickstream}}
    spec:
      nodeSelector: {karpenter.sh/nodepool: batch}
      tolerations: [{key: batch, operator: Exists}]
      containers:
      - name: clickstream
        image: analytics/clickstream
        resources:
          requests: {cpu: 2, memory: 4Gi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: reports, namespace: analytics}
spec:
  parallelism: 6
  template:
    metadata: {labels: {app: reports}}
    spec:
      restartPolicy: OnFailure
      nodeSelector: {karpenter.sh/nodepool: batch}
      tolerations: [{key: batch, operator: Exists}]
      containers:
      - name: reports
        image: analytics/reports
        resources:
          requests: {cpu: 4, memory: 12Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recommender, namespace: ml}
spec:
  replicas: 3
  selector: {matchLabels: {app: recommender}}
  template:
    metadata: {labels: {app: recommender}}
    spec:
      tolerations: [{key: nvidia.com/gpu, operator: Exists}]
      containers:
      - name: recommender
        image: ml/recommender
        resources:
          requests: {cpu: 2, memory: 10Gi}
          limits: {nvidia.com/gpu: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: features, namespace: ml}
spec:
  replicas: 4
  selector: {matchLabels: {app: features}}
  template:
    metadata: {labels: {app: features}}
    spec:
      containers:
      - name: features
        image: ml/features
        resources:
          requests: {cpu: 1, memory: 4Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: ingress, namespace: platform}
spec:
  replicas: 3
  selector: {matchLabels: {app: ingress}}
  template:
    metadata: {labels: {app: ingress}}
    spec:
      topologySpreadConstraints:
      - topologyKey: topology.kubernetes.io/zone
        maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: ingress}}
      containers:
      - name: ingress
        image: platform/ingress
        resources:
          requests: {cpu: 1, memory: 1Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: prometheus, namespace: platform}
spec:
  replicas: 2
  serviceName: prometheus
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: prometheus}}
  template:
    metadata: {labels: {app: prometheus}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector: {matchLabels: {app: prometheus}}
      containers:
      - name: prometheus
        image: platform/prometheus
        resources:
          requests: {cpu: 2, memory: 12Gi}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec:
      storageClassName: gp3
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 100Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: grafana, namespace: platform}
spec:
  replicas: 1
  selector: {matchLabels: {app: grafana}}
  template:
    metadata: {labels: {app: grafana}}
    spec:
      containers:
      - name: grafana
        image: platform/grafana
        resources:
          requests: {cpu: 250m, memory: 512Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: kube-system}
spec:
  replicas: 2
  selector: {matchLabels: {app: coredns}}
  template:
    metadata: {labels: {app: coredns}}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: kubernetes.io/hostname
            labelSelector: {matchLabels: {app: coredns}}
      containers:
      - name: coredns
        image: kube-system/coredns
        resources:
          requests: {cpu: 100m, memory: 70Mi}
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
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-proxy, namespace: kube-system}
spec:
  selector: {matchLabels: {app: kube-proxy}}
  template:
    metadata: {labels: {app: kube-proxy}}
    spec:
      tolerations: [{operator: Exists}]
      containers:
      - name: kube-proxy
        image: kube-system/kube-proxy
        resources:
          requests: {cpu: 100m, memory: 64Mi}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: ebs-csi-node, namespace: kube-system}
spec:
  selector: {matchLabels: {app: ebs-csi-node}}
  template:
    metadata: {labels: {app: ebs-csi-node}}
    spec:
      tolerations: [{operator: Exists}]
      containers:
      - name: ebs-csi-node
        image: kube-system/ebs-csi-node
        resources:
          requests: {cpu: 30m, memory: 120Mi}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: fluent-bit, namespace: platform}
spec:
  selector: {matchLabels: {app: fluent-bit}}
  template:
    metadata: {labels: {app: fluent-bit}}
    spec:
      tolerations: [{operator: Exists}]
      containers:
      - name: fluent-bit
        image: platform/fluent-bit
        resources:
          requests: {cpu: 100m, memory: 200Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: kafka, namespace: data}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: kafka}}
---
# An ordinary day, from 09:00 to 09:00, with an
# evening peak. The Timeline page plays it.
apiVersion: dryfit/v1
kind: Scenario
metadata: {name: ordinary-day}
spec:
  start: "2026-01-05T09:00:00Z"
  duration: 24h
  demand:
  - workload: shop/storefront
    every: 3h
    replicas: [24, 30, 28, 46, 31, 9, 8, 16]
  - workload: shop/catalog
    every: 3h
    replicas: [12, 15, 14, 23, 16, 4, 4, 8]
  - workload: shop/checkout
    every: 3h
    replicas: [6, 8, 7, 11, 8, 3, 3, 4]
  - workload: shop/thumbnails
    every: 3h
    replicas: [16, 20, 18, 30, 21, 6, 5, 11]
