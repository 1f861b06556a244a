version: 2.1

executors:
  linux:
    machine:
      image: ubuntu-2404:current
    environment:
      OLMSHIP_CRATE: @CRATE@
      OLMSHIP_CONFIG: @CONFIG@
      OLM_RELEASE: https://github.com/operator-framework/operator-lifecycle-manager/releases/download/v0.46.0
      REGISTRY: @REGISTRY@

commands:
  install-tools:
    steps:
      - run: printenv OLMSHIP_CRATE > /tmp/olmship-crate
      - restore_cache:
          key: olmship-tools-{{ checksum "/tmp/olmship-crate" }}
      - run:
          name: Install olmship, kind, kubectl and helm
          no_output_timeout: 30m
          command: |
            echo 'export PATH="$HOME/tools/bin:$PATH"' >> "$BASH_ENV"
            test -x ~/tools/bin/olmship && exit
            mkdir -p ~/tools/bin && cd ~/tools/bin
            curl -fsSLo kind https://kind.sigs.k8s.io/dl/v0.30.0/kind-linux-amd64
            curl -fsSLo kubectl https://dl.k8s.io/release/v1.34.1/bin/linux/amd64/kubectl
            curl -fsSL https://get.helm.sh/helm-v3.19.0-linux-amd64.tar.gz | tar -xz --strip-components=1 linux-amd64/helm
            chmod +x kind kubectl
            curl -fsSL https://sh.rustup.rs | sh -s -- -y --profile minimal
            ~/.cargo/bin/cargo install --locked --root ~/tools "$OLMSHIP_CRATE"
      - save_cache:
          key: olmship-tools-{{ checksum "/tmp/olmship-crate" }}
          paths: [~/tools]

jobs:
  check:
    executor: linux
    steps:
      - checkout
      - install-tools
      - run: olmship render --check --config "$OLMSHIP_CONFIG"
      - run: olmship check --config "$OLMSHIP_CONFIG"

  release:
    executor: linux
    steps:
      - checkout
      - install-tools
      - run:
          name: Set the author
          command: |
            git config --global user.name "$RELEASE_NAME"
            git config --global user.email "$RELEASE_EMAIL"
      # Pushing needs a checkout key that may write. #merge
      - run: #merge
          name: Bump #merge
          command: | #merge
            git pull --ff-only --tags origin "$CIRCLE_BRANCH" #merge
            olmship bump auto --commit --tag --config "$OLMSHIP_CONFIG" #merge
            git push --atomic --follow-tags origin "HEAD:$CIRCLE_BRANCH" #merge
      - run:
          name: Log in to the registry
          command: printenv REGISTRY_PASSWORD | docker login "$REGISTRY" --username "$REGISTRY_USER" --password-stdin
      - run:
          name: Start a cluster with OLM
          command: |
            kind create cluster --name olmship --wait 5m
            kubectl create -f "$OLM_RELEASE/crds.yaml"
            kubectl wait --for=condition=Established -f "$OLM_RELEASE/crds.yaml"
            kubectl create -f "$OLM_RELEASE/olm.yaml"
            kubectl --namespace olm delete catalogsource --all
            kubectl --namespace olm wait --for=condition=Available --timeout=5m deployment/olm-operator deployment/catalog-operator
      - run: olmship release --bump tag --context kind-olmship --config "$OLMSHIP_CONFIG" #tag
      - run: olmship release --context kind-olmship --config "$OLMSHIP_CONFIG" #merge
      - run:
          name: Collect the test's results
          when: always
          command: cp -r "$(dirname "$OLMSHIP_CONFIG")/dist/test" /tmp/olmship-test || true
      - store_test_results:
          path: /tmp/olmship-test
      - store_artifacts:
          path: /tmp/olmship-test

workflows:
  olmship:
    jobs:
      - check #tag
      - check: #merge
          filters: #merge
            branches: {ignore: [main, master]} #merge
      - release:
          context: [olmship]
          filters:
            tags: {only: @TAG_PATTERN@} #tag
            branches: {ignore: /.*/} #tag
            branches: {only: [main, master]} #merge
