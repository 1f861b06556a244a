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
          curl -fsSL https://sh.rustup.rs | sh -s -- -y --profile minimal --default-toolchain 1.95
          echo 'source "$HOME/.cargo/env"' >> "$BASH_ENV"

jobs:
  # buildah needs privileges that CircleCI's Docker executor does not grant, so this job starts a container itself.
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

  # Skips the tests that need OLM v1 (`on_v1`) or the corpus (`shared_cases`).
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
          name: Install the programs that the tests run
          command: |
            cd /usr/local/bin
            sudo curl -fsSLo kind https://kind.sigs.k8s.io/dl/v0.30.0/kind-linux-amd64
            sudo curl -fsSLo kubectl https://dl.k8s.io/release/v1.34.1/bin/linux/amd64/kubectl
            sudo curl -fsSLo gitea https://dl.gitea.com/gitea/1.25.5/gitea-1.25.5-linux-amd64
            sudo curl -fsSLo cosign https://github.com/sigstore/cosign/releases/download/v3.0.4/cosign-linux-amd64
            curl -fsSL https://github.com/google/go-containerregistry/releases/download/v0.21.7/go-containerregistry_Linux_x86_64.tar.gz |
              sudo tar -xz crane
            curl -fsSL https://get.helm.sh/helm-v3.19.0-linux-amd64.tar.gz | sudo tar -xz --strip-components=1 linux-amd64/helm
            sudo chmod +x kind kubectl gitea cosign crane
      - run:
          name: Start a cluster with a registry and OLM
          command: |
            # The node pulls `localhost:5000` from the registry's container, as hosts.toml in this folder tells it to.
            echo 'kind: Cluster
            apiVersion: kind.x-k8s.io/v1alpha4
            containerdConfigPatches:
              - |
                [plugins."io.containerd.grpc.v1.cri".registry]
                  config_path = "/etc/containerd/certs.d"
            ' | kind create cluster --name olmship --wait 5m --config -
            docker run --detach --name registry --network kind --publish 127.0.0.1:5000:5000 registry:2
            docker exec olmship-control-plane mkdir -p /etc/containerd/certs.d/localhost:5000
            echo '[host."http://registry:5000"]' |
              docker exec --interactive olmship-control-plane tee /etc/containerd/certs.d/localhost:5000/hosts.toml
            kubectl create -f "$OLM_RELEASE/crds.yaml"
            kubectl wait --for=condition=Established -f "$OLM_RELEASE/crds.yaml"
            kubectl create -f "$OLM_RELEASE/olm.yaml"
            kubectl --namespace olm delete catalogsource --all
            kubectl --namespace olm wait --for=condition=Available --timeout=5m deployment/olm-operator deployment/catalog-operator
            # The tests compare the cluster's roles before and after, so OLM must have finished creating its own.
            kubectl --namespace olm wait --for=jsonpath='{.status.phase}'=Succeeded --timeout=5m csv/packageserver
      - run:
          name: Test with real OLM
          command: "cargo test --locked --test all real_olm:: -- --ignored --skip shared_cases --skip on_v1 --skip with_an_audit_log --skip generated"
          no_output_timeout: 30m

  # Lets `olmship test` make its own cluster, with real kind and the pinned downloads.
  real-kind:
    executor: machine
    environment:
      OLMSHIP_TEST_BUSYBOX: docker.io/library/busybox:1.37
    steps:
      - checkout
      - install-rust
      - run:
          name: Install kind and a registry
          command: |
            sudo curl -fsSLo /usr/local/bin/kind https://kind.sigs.k8s.io/dl/v0.31.0/kind-linux-amd64
            sudo chmod +x /usr/local/bin/kind
            sudo apt-get update && sudo apt-get install -y docker-registry
      - run:
          name: Test on a throwaway cluster
          command: "cargo test --locked --test all real_kind:: -- --ignored"
          no_output_timeout: 30m

workflows:
  main:
    jobs:
      - test: &on-tags-too
          filters: {tags: {only: /^v.*/}}
      - real-olm: *on-tags-too
      - real-kind: *on-tags-too
