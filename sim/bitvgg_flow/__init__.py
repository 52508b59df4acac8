"""From the RTL's sources to builds: tools, lint, synthesis and the IP folder. It knows no models."""
