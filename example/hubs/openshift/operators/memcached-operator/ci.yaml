---
updateGraph: replaces-mode
