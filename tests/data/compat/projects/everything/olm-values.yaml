oil: heavy
