---
updateGraph: semver-mode
