- id: olmship-render
  name: bundle/ is up to date
  language: script
  entry: packaging/pre-commit.sh render --check
  pass_filenames: false
- id: olmship-check
  name: the next release has no fault
  language: script
  entry: packaging/pre-commit.sh check
  pass_filenames: false
  # It reads the hubs.
  stages: [pre-push]
