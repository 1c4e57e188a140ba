images:
  - kind: CronJob
    path: spec/jobTemplate/spec/template/metadata/annotations/host-image
