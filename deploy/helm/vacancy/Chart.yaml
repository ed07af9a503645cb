apiVersion: v2
name: vacancy
description: Answers "is this username free?" while sparing Postgres.
type: application
version: 0.4.0
kubeVersion: ">=1.27.0-0"
