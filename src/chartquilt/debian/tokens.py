"""StarlingX's four named tokens, which its package builds fill in with sed."""

APP_NAME = "APP_REPLACE_NAME"
APP_VERSION = "APP_REPLACE_VERSION"
HELM_REPO = "HELM_REPLACE_REPO"
CHART_VERSION = "REPLACE_HELM_CHART_VERSION"
