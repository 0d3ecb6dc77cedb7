"""Alerts that are posted: webhooks, Slack and Alertmanager."""
