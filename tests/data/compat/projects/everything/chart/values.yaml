oil: light
