"""Code that Prometheus and OTLP share. A point's labels are decoded only when its series is new."""
