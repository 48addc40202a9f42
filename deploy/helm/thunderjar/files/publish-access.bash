# Keeps the workers' Secret equal to worker.access, with the address that they use.
# shellcheck shell=bash
set -uo pipefail

account=/var/run/secrets/kubernetes.io/serviceaccount
host=$KUBERNETES_SERVICE_HOST
[[ $host != *:* ]] || host="[$host]"

# Neither token appears on a command line.
publish() {
  local access
  access=$(sed "s|^address = .*|address = \"$ADDRESS\"|" "$ACCESS_FILE" | base64 -w0) || return
  printf '{"data":{"worker.access":"%s"}}' "$access" |
    curl -fsS --max-time 20 --noproxy '*' --output /dev/null --cacert "$account/ca.crt" \
      --header @<(printf 'Authorization: Bearer %s' "$(<"$account/token")") \
      --header 'Content-Type: application/merge-patch+json' --request PATCH --data-binary @- \
      "https://$host:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/$NAMESPACE/secrets/$SECRET"
}

while true; do
  if [[ -s $ACCESS_FILE ]] && publish; then sleep 30; else sleep 2; fi
done
