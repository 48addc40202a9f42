apiVersion: v2
name: thunderjar
description: A Thunderjar coordinator and its workers
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
