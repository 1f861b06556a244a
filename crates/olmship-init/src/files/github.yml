name: @NAME@

on:
  pull_request:
  push:
    branches: @BRANCHES@
    tags: [@TAG_GLOB@] #tag

permissions: {contents: read}
defaults: {run: {shell: bash}}

env:
  OLMSHIP_DOWNLOAD: @DOWNLOAD@
  OLMSHIP_CONFIG: @CONFIG@
  OLMSHIP_REGISTRY: @REGISTRY@
  KIND_DOWNLOAD: @KIND_DOWNLOAD@
  KIND_SHA256: @KIND_SHA256@
  COSIGN_DOWNLOAD: @COSIGN_DOWNLOAD@ #sign
  COSIGN_SHA256: @COSIGN_SHA256@ #sign

jobs:
  check:
    # Also on the default branch, whose cache is the only one that a tag can read. #tag
    if: github.ref_type == 'branch' #tag
    if: github.event_name == 'pull_request' #merge
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with: {submodules: recursive} #submodules
      - uses: actions/cache@v5
        with: @GITHUB_CACHE@
      - run: @INSTALL@
      - run: @RENDER@
      - run: olmship check --config "$OLMSHIP_CONFIG"

  # This job runs the code of forks, so give it no secret. #test
  test: #test
    if: github.event_name == 'pull_request' #test
    runs-on: ubuntu-latest #test
    steps: #test
      - uses: actions/checkout@v6 #test
        with: {fetch-depth: 0, persist-credentials: false} #test #nosubmodules
        with: {fetch-depth: 0, persist-credentials: false, submodules: recursive} #test #submodules
      - uses: actions/cache@v5 #test
        with: @GITHUB_CACHE@ #test
      - uses: docker/setup-qemu-action@v3 #test #qemu
      - run: @INSTALL@ #test
      - run: @INSTALL_KIND@ #test
      - run: @TEST@ #test
      - uses: actions/upload-artifact@v6 #test
        if: failure() #test
        with: {name: olmship-test, path: @TEST_FOLDER@, if-no-files-found: ignore} #test
 #test
  release:
    if: github.ref_type == 'tag' #tag
    if: github.event_name == 'push' #merge
    runs-on: ubuntu-latest
    concurrency: {group: @NAME@, queue: max} #tag
    concurrency: @NAME@ #merge
    permissions:
      contents: read #nowrites
      contents: write #writes
      id-token: write #keyless
    steps:
      - uses: actions/checkout@v6
        with: {fetch-depth: 0} #nosubmodules
        with: {fetch-depth: 0, submodules: recursive} #submodules
      # Pull requests from forks can read a saved cache, and it would hold the private hubs. #privatehub
      - uses: actions/cache/restore@v5 #privatehub
      - uses: actions/cache@v5 #noprivatehub
        with: @GITHUB_CACHE@
      - uses: docker/setup-qemu-action@v3 #qemu
      - run: @INSTALL@
      - run: @INSTALL_KIND@
      - run: @INSTALL_COSIGN@ #sign
      - run: | #ecr
          @EACH_ECR_LOGIN@
        env: #ecr
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }} #ecr
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }} #ecr
      - run: @RELEASE@
        env:
          @EACH_SECRET@
          OLMSHIP_RELEASE_TOKEN: ${{ secrets.OLMSHIP_RELEASE_TOKEN || github.token }} #jobtoken
          GIT_AUTHOR_NAME: ${{ vars.GIT_AUTHOR_NAME }}
          GIT_AUTHOR_EMAIL: ${{ vars.GIT_AUTHOR_EMAIL }}
      - uses: actions/upload-artifact@v6
        if: failure()
        with: {name: olmship-test, path: @TEST_FOLDER@, if-no-files-found: ignore}
