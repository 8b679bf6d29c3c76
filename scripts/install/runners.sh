#!/usr/bin/env bash
# The real test runners whose results pdebug reads.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

pip_install pytest==9.2.0 pytest
npm_install jest@30.5.2 jest
npm_install mocha@12.0.3 mocha
npm_install_old mocha@1.21.5
# The last line of releases that runs on Node 20.
npm_install vitest@4.1.12 vitest
command -v go >/dev/null || conda_install go-nocgo=1.26 go gofmt
once go-cache testing env GOCACHE="$PDEBUG_TOOLS/go-cache" CGO_ENABLED=0 go build testing testing/internal/testdeps
command -v cargo-nextest >/dev/null || conda_install cargo-nextest cargo-nextest
# With these, Maven runs offline from a copy of /usr/share/maven-repo.
apt_install maven default-jdk-headless junit4 libsurefire-java libmaven-compiler-plugin-java \
    libmaven-resources-plugin-java
apt_install ruby ruby-minitest ruby-test-unit ruby-rspec rake bundler
apt_install cmake make gcc libc6-dev
