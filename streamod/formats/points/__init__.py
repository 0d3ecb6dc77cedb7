"""What Prometheus and OTLP share: samples that are named only when their series is new."""
