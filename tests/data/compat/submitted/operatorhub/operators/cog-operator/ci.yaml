updateGraph: replaces-mode
reviewers:
- cog-bot
