# The build adds app_name and app_version.
helm_repo: starlingx
maintain_user_overrides: true

supported_k8s_version:
  minimum: "1.32.0"

upgrades:
  auto_update: false

behavior:
  platform_managed_app: false
