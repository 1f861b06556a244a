#!/bin/sh
# A Memcached operator in BusyBox's shell: `size: 2` gives two pods, and their names in the status.
# It is an example, not a model: BusyBox's TLS client does not verify the API server.

GROUP=/apis/cache.example.com/v1

# api METHOD PATH [CONTENT_TYPE BODY]: prints the whole response.
api() {
    printf '%s %s HTTP/1.0\r\nAuthorization: Bearer %s\r\nContent-Type: %s\r\nContent-Length: %s\r\n\r\n%s' \
        "$1" "$2" "$(cat /var/run/secrets/kubernetes.io/serviceaccount/token)" "${3:-application/json}" "${#4}" "$4" |
        nc "$KUBERNETES_SERVICE_HOST" "$KUBERNETES_SERVICE_PORT" -e sh -c 'exec ssl_client -s 5 5<&0 <&3 >&4' 3<&0 4>&1
}

# Logs the API server's refusals.
complain() {
    grep '"status":"Failure"' >&2
}

# reconcile NAMESPACE NAME UID SIZE
reconcile() {
    labels="{app.kubernetes.io/name: memcached, app.kubernetes.io/instance: '$2'}"
    api PATCH "/apis/apps/v1/namespaces/$1/deployments/$2?fieldManager=memcached-operator&force=true" \
        application/apply-patch+yaml "
apiVersion: apps/v1
kind: Deployment
metadata:
  name: '$2'
  ownerReferences: [{apiVersion: cache.example.com/v1, kind: Memcached, name: '$2', uid: '$3', controller: true}]
spec:
  replicas: $4
  selector: {matchLabels: $labels}
  template:
    metadata: {labels: $labels}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsNonRoot: true, runAsUser: 11211, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: memcached
          image: '$RELATED_IMAGE_MEMCACHED'
          ports: [{containerPort: 11211}]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}" | complain

    pods=$(api GET "/api/v1/namespaces/$1/pods?labelSelector=app.kubernetes.io/instance%3D$2" |
        grep -o '"metadata":{"name":"[^"]*"' | cut -d: -f3)
    api PATCH "$GROUP/namespaces/$1/memcacheds/$2/status" application/merge-patch+json \
        "{\"status\": {\"size\": $(echo "$pods" | grep -c .), \"nodes\": [$(echo "$pods" | paste -s -d,)]}}" | complain
}

# Lists the resources, waits a second for news of them, and reconciles each.
sync() {
    resources="$GROUP${WATCH_NAMESPACE:+/namespaces/$WATCH_NAMESPACE}/memcacheds"
    list=$(api GET "$resources?resourceVersion=0")
    version=$(echo "$list" | sed -n 's/.*"resourceVersion":"\([0-9]*\)".*/\1/p')
    { echo "$list"; api GET "$resources?watch=true&resourceVersion=$version&timeoutSeconds=1"; } | complain && return
    echo "$list" | sed 's/"kind":"Memcached",/\n/g' |
        sed -n 's/.*"name":"\([^"]*\)","namespace":"\([^"]*\)".*"uid":"\([^"]*\)"},"spec":{"size":\([0-9]*\).*/\2 \1 \3 \4/p' |
        while read -r namespace name uid size; do reconcile "$namespace" "$name" "$uid" "$size"; done
}

trap exit TERM
echo "watching ${WATCH_NAMESPACE:-all namespaces}"
while true; do
    (sync; sleep 1) &
    wait $!
done
