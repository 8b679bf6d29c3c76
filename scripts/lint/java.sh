#!/usr/bin/env bash
# Compiles the Java debugger and the programs that test it, with every warning an error.
# shellcheck source=scripts/lib.sh
source "$(dirname "$0")/../lib.sh"

classes=$(mktemp -d)
trap 'rm -r "$classes"' EXIT
# Debian's JUnit names jars that may not be installed, which is no fault of this source.
project_files 'src/*.java' 'fixtures/probe/*.java' |
    xargs -0 javac -Xlint:all,-path -Werror -cp /usr/share/java/junit4.jar -d "$classes"
