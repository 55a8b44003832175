"""The one place that states the version; the build reads it here."""

VERSION = "0.1.0"
