apiVersion: v2
name: node-optimizer
description: Keeps a cluster's nodes few, fresh and cheap without an outage
type: application
version: 0.1.0
appVersion: "0.1.0"
# ValidatingAdmissionPolicy is stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [nodes, drain, cost, gke, eks]
