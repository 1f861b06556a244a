name: @NAME@

on:
  pull_request:
  push:
    tags: [@TAG_GLOB@] #tag
    branches: ["**"] #merge

permissions:
  contents: read

env:
  OLMSHIP_CRATE: @CRATE@
  OLMSHIP_CONFIG: @CONFIG@
  OLM_RELEASE: https://github.com/operator-framework/operator-lifecycle-manager/releases/download/v0.46.0
  REGISTRY: @REGISTRY@

jobs:
  check:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/olmship
          key: ${{ runner.os }}-${{ env.OLMSHIP_CRATE }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: rustup update stable && cargo +stable install --locked "$OLMSHIP_CRATE"
      - run: olmship render --check --config "$OLMSHIP_CONFIG"
      - run: olmship check --config "$OLMSHIP_CONFIG"

  release:
    if: github.event_name == 'push' #tag
    if: github.event_name == 'push' && github.ref_name == github.event.repository.default_branch #merge
    runs-on: ubuntu-latest
    concurrency: @NAME@
    permissions: #merge
      contents: write #merge
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          # The branch's head, so that a retry sees the bump that it has already pushed. #merge
          ref: ${{ github.ref_name }} #merge
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/olmship
          key: ${{ runner.os }}-${{ env.OLMSHIP_CRATE }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: rustup update stable && cargo +stable install --locked "$OLMSHIP_CRATE"
      - name: Set the author
        env:
          RELEASE_NAME: ${{ vars.RELEASE_NAME }}
          RELEASE_EMAIL: ${{ vars.RELEASE_EMAIL }}
        run: |
          git config --global user.name "$RELEASE_NAME"
          git config --global user.email "$RELEASE_EMAIL"
      - name: Bump #merge
        run: | #merge
          olmship bump auto --commit --tag --config "$OLMSHIP_CONFIG" #merge
          git push --atomic --follow-tags origin HEAD #merge
      - name: Log in to the registry
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: printenv REGISTRY_PASSWORD | docker login "$REGISTRY" --username "$REGISTRY_USER" --password-stdin
      - uses: helm/kind-action@v1
        with:
          cluster_name: olmship
      - name: Install OLM
        run: |
          kubectl create -f "$OLM_RELEASE/crds.yaml"
          kubectl wait --for=condition=Established -f "$OLM_RELEASE/crds.yaml"
          kubectl create -f "$OLM_RELEASE/olm.yaml"
          kubectl --namespace olm delete catalogsource --all
          kubectl --namespace olm wait --for=condition=Available --timeout=5m deployment/olm-operator deployment/catalog-operator
      - name: Release
        env:
          OLMSHIP_TOKEN: ${{ secrets.OLMSHIP_TOKEN }}
        run: olmship release --bump tag --context kind-olmship --config "$OLMSHIP_CONFIG" #tag
        run: olmship release --context kind-olmship --config "$OLMSHIP_CONFIG" #merge
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: olmship-test
          path: "**/dist/test"
          if-no-files-found: ignore
