apiVersion: v2
name: saidwhen
description: Finds public video as it is published and makes every spoken word searchable to the second.
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.29.0-0"
