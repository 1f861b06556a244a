# A bundle with one of each thing that `install.yaml` has to translate.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: shop.v1.0.0
  annotations: {description: "Sells things\n---\nkind: Secret", owner: csv}
spec:
  version: 1.0.0
  installModes:
  - {type: OwnNamespace, supported: true}
  - {type: AllNamespaces, supported: true}
  customresourcedefinitions:
    owned: [{name: carts.shop.example.com, kind: Cart, version: v1}]
  install:
    strategy: deployment
    spec:
      clusterPermissions:
      - serviceAccountName: manager
        rules: [{apiGroups: [""], resources: [nodes], verbs: [list]}]
      permissions:
      - serviceAccountName: manager
        rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]
      deployments:
      - name: manager
        label: {app: shop}
        spec:
          selector: {matchLabels: {app: shop}}
          template:
            metadata: {labels: {app: shop}, annotations: {owner: pod}}
            spec:
              serviceAccountName: manager
              containers:
              - name: manager
                image: registry.example.com/shop:1.0.0
                # OLM ignores the case of the first key and drops the second field. kubectl refuses both.
                imagepullpolicy: Always
                colour: blue
                volumeMounts: [{name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs}]
              volumes: [{name: cert, secret: {secretName: webhook-server-cert}}]
  webhookdefinitions:
  - type: ValidatingAdmissionWebhook
    generateName: vcart.shop.example.com
    deploymentName: manager
    targetPort: 9443
    webhookPath: /validate
    admissionReviewVersions: [v1]
    sideEffects: None
    reinvocationPolicy: Never
    rules: [{apiGroups: [shop.example.com], apiVersions: [v1], operations: [CREATE], resources: [carts]}]
  - type: ConversionWebhook
    generateName: ccart.shop.example.com
    deploymentName: manager
    containerPort: 443
    targetPort: 9443
    admissionReviewVersions: [v1]
    sideEffects: None
    conversionCRDs: [carts.shop.example.com]
