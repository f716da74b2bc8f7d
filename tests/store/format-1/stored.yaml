# One m5.large holds one pod.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
      - {key: node.kubernetes.io/instance-type, operator: In, values: [m5.large]}
      - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - name: app
        image: web
        env:
        - name: TOKEN
          value: dropped-3c2eb2a9fc22
        resources:
          requests:
            cpu: 1500m
            memory: 1Gi
---
apiVersion: v1
kind: Secret
metadata:
  name: key
stringData:
  key: dropped-e9d7e903ae22
