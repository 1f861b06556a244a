version: 2.1

executors:
  machine:
    machine:
      image: ubuntu-2404:current
    resource_class: large

commands:
  install-rust:
    steps:
      - run: |
          curl -fsSL https://sh.rustup.rs | sh -s -- -y --profile minimal
          echo 'source "$HOME/.cargo/env"' >> "$BASH_ENV"

jobs:
  # buildah needs more rights than CircleCI's containers have, so the container is started by hand.
  test:
    executor: machine
    steps:
      - checkout
      - run:
          name: Lint and test
          no_output_timeout: 30m
          command: |
            docker run --rm --entrypoint cat mambaorg/micromamba:2 /usr/bin/micromamba > /tmp/micromamba
            chmod +x /tmp/micromamba
            docker run --rm --privileged --volume /tmp/micromamba:/usr/local/bin/micromamba --volume "$PWD:/src" rust:1.95-bookworm \
              sh -c 'apt-get update && apt-get install -y python3-venv && rustup component add clippy rustfmt && /src/.ci/run'

  real-olm:
    executor: machine
    environment:
      OLM_RELEASE: https://github.com/operator-framework/operator-lifecycle-manager/releases/download/v0.46.0
      OLMSHIP_TEST_CONTEXT: kind-olmship
      OLMSHIP_TEST_REGISTRY: localhost:5000
      OLMSHIP_TEST_PAUSE: registry.k8s.io/pause:3.10
      OLMSHIP_TEST_BUSYBOX: docker.io/library/busybox:1.37
    steps:
      - checkout
      - install-rust
      - run:
          name: Start a cluster with a registry and OLM
          command: |
            sudo curl -fsSLo /usr/local/bin/kind https://kind.sigs.k8s.io/dl/v0.30.0/kind-linux-amd64
            sudo curl -fsSLo /usr/local/bin/kubectl https://dl.k8s.io/release/v1.34.1/bin/linux/amd64/kubectl
            sudo chmod +x /usr/local/bin/kind /usr/local/bin/kubectl
            kind create cluster --name olmship --wait 5m
            docker run --detach --name registry --network kind --publish 127.0.0.1:5000:5000 registry:2
            docker exec olmship-control-plane mkdir -p /etc/containerd/certs.d/localhost:5000
            echo '[host."http://registry:5000"]' |
              docker exec --interactive olmship-control-plane tee /etc/containerd/certs.d/localhost:5000/hosts.toml
            kubectl create -f "$OLM_RELEASE/crds.yaml"
            kubectl wait --for=condition=Established -f "$OLM_RELEASE/crds.yaml"
            kubectl create -f "$OLM_RELEASE/olm.yaml"
            kubectl --namespace olm delete catalogsource --all
            kubectl --namespace olm wait --for=condition=Available --timeout=5m deployment/olm-operator deployment/catalog-operator
      - run:
          command: "cargo test --locked --test all real_olm:: -- --ignored --skip shared_cases --skip each_pipeline"
          no_output_timeout: 30m

workflows:
  main:
    jobs:
      - test: &on-tags-too
          filters: {tags: {only: /^v.*/}}
      - real-olm: *on-tags-too
