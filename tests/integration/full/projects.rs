//! The projects in `fixtures/projects`, with their real runners and no settings: the right fix lands, and a wrong one does not.

use std::path::{Path, PathBuf};

use crate::support::*;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures/projects")
        .join(name)
}

fn project(name: &str, tools: &[&str]) -> Rig {
    let mut rig = Rig::without_repository();
    rig.init(&[]);
    assert!(
        rig.command("cp")
            .arg("-r")
            .arg(fixture(name).join("project/."))
            .arg(".")
            .status()
            .unwrap()
            .success()
    );
    rig.git(&["add", "--all"]);
    rig.commit_base(&[]);
    rig.bug = "The median of 1 and 3 is given as 3".into();
    for tool in tools {
        rig.tool(tool);
    }
    rig
}

/// h1 hands in the wrong fix and h2 the right one, each as `(test_file, test_name, test_command)`.
fn only_the_right_fix_lands(
    rig: &Rig,
    name: &str,
    cited: Value,
    tests: [(&str, &str, &str); 2],
    broken: &str,
) {
    for ((id, kind), (file, test, command)) in
        [("h1", "wrong"), ("h2", "right")].into_iter().zip(tests)
    {
        let report = Fix::new("An even count has two middles.", cited.clone())
            .test(file, test, command)
            .report;
        rig.agent(
            id,
            Agent::new()
                .sh(&format!("cp -r {:?}/. .", fixture(name).join(kind)))
                .report(&report),
        );
    }
    let ran = rig.run(&[]);
    rig.applied(&ran, &["h2"]);
    assert_eq!(ran.hypothesis("h1")["verdict"], "rejected");
    let reasons = ran.reasons("h1");
    assert!(
        reasons.contains("breaks tests") && reasons.contains(broken),
        "{reasons}"
    );
}

#[test]
fn pytest_with_a_new_parameter_row() {
    let mut rig = project("pytest", &[]);
    rig.env("VIRTUAL_ENV", tools::folder().join("venv"));
    rig.tool("pytest");
    let tests = [
        (
            "tests/test_even.py",
            "test_median",
            "pytest tests/test_even.py",
        ),
        ("tests/test_stats.py", "test_median", "pytest"),
    ];
    only_the_right_fix_lands(
        &rig,
        "pytest",
        citation("src/stats.py", 4, "return ordered[middle]"),
        tests,
        "test_stats.py",
    );
}

#[test]
fn cargo_with_the_test_inside_the_source_file() {
    let rig = project("cargo", &["cargo", "rustc", "rustdoc", "cc", "ld"]);
    let tests = [("src/lib.rs", "tests::even", "cargo test --lib even"); 2];
    only_the_right_fix_lands(
        &rig,
        "cargo",
        citation("src/lib.rs", 4, "values[middle]"),
        tests,
        "odd",
    );
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn jest_behind_npm_test() {
    let rig = project("jest", &["node", "npm", "npx"]);
    assert!(
        rig.command("cp")
            .arg("-a")
            .arg(tools::folder().join("npm/jest/node_modules"))
            .arg(".")
            .status()
            .unwrap()
            .success()
    );
    let tests = [("even.test.js", "even", "node_modules/.bin/jest even"); 2];
    only_the_right_fix_lands(
        &rig,
        "jest",
        citation("stats.js", 4, "return ordered[middle];"),
        tests,
        "odd",
    );
}

#[test]
fn maven_with_surefire_reports() {
    let mut rig = project("maven", &["mvn", "java", "which", "expr"]);
    let repository = rig.path("maven-repository");
    assert!(
        rig.command("cp")
            .args(["-rs", "/usr/share/maven-repo"])
            .arg(&repository)
            .status()
            .unwrap()
            .success()
    );
    rig.commit_base(&[(
        ".mvn/maven.config",
        &format!(
            "--offline\n-DforkCount=0\n-Dmaven.repo.local={}\n",
            repository.display()
        ),
    )]);
    rig.env("MAVEN_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    let tests = [(
        "src/test/java/EvenTest.java",
        "EvenTest#median",
        "mvn -q test -Dtest=EvenTest",
    ); 2];
    only_the_right_fix_lands(
        &rig,
        "maven",
        citation("src/main/java/Stats.java", 7, "return values[middle];"),
        tests,
        "OddTest",
    );
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn gradle_with_the_same_sources() {
    let mut rig = project("maven", &["gradle", "java", "xargs"]);
    rig.git(&["rm", "--quiet", "pom.xml"]);
    let jars = "files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')";
    rig.commit_base(&[
        (
            "build.gradle",
            &format!("plugins {{ id 'java' }}\ndependencies {{ testImplementation {jars} }}\n"),
        ),
        (
            "gradle.properties",
            "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
        ),
        (".gitignore", "build/\n.gradle/\n"),
    ]);
    rig.env("GRADLE_USER_HOME", rig.path("gradle"))
        .env("GRADLE_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    let fix = Fix::new(
        "An even count has two middles.",
        citation("src/main/java/Stats.java", 7, "values[middle]"),
    );
    let report = fix
        .test(
            "src/test/java/EvenTest.java",
            "EvenTest.median",
            "gradle test --tests EvenTest",
        )
        .report;
    rig.agent(
        "h1",
        Agent::new()
            .sh(&format!("cp -r {:?}/. .", fixture("maven/right")))
            .report(&report),
    );

    rig.run(&["--apply", "never"])
        .ends(0, "proven")
        .mentions(&["EvenTest.java::EvenTest.median fails", "passes (2 tests)"]);
}

#[test]
fn minitest_behind_rake_and_bundler_with_ignored_gems() {
    let mut rig = project("ruby", &["ruby", "rake", "bundle"]);
    rig.write("vendor/bundle/extra/lib/extra.rb", "");
    rig.write(".bundle/config", "BUNDLE_WITHOUT: unused\n");
    let gemfile = rig.read("Gemfile") + "gem 'extra', '1.0', path: 'vendor/bundle/extra'\n";
    rig.commit_base(&[("Gemfile", &gemfile), ("vendor/tracked.txt", "")]);
    let locked = rig.command("bundle").args(["install", "--local"]).output();
    assert!(locked.unwrap().status.success());
    // As in a shell that `bundle exec` started.
    rig.env("BUNDLE_GEMFILE", rig.repo.join("Gemfile"));
    let tests = [(
        "test/even_test.rb",
        "test_even",
        "test -e .bundle/config && \
         bundle exec ruby -e 'require \"extra\"; require \"./test/even_test\"'",
    ); 2];
    only_the_right_fix_lands(
        &rig,
        "ruby",
        citation("lib/stats.rb", 5, "ordered[middle]"),
        tests,
        "OddTest#test_odd (`AssertionError: Expected: 2 Actual: 1.5`)",
    );
}

const CMAKE_TOOLS: &[&str] = &["cmake", "ctest", "make", "cc", "as", "ld", "ar", "ranlib"];

#[test]
fn cmake_ahead_of_a_makefile_with_tests_behind_an_option() {
    let rig = project("cmake", CMAKE_TOOLS);
    let tests = [
        ("tests/even.c", "even", "./build/even"),
        ("tests/even.c", "even", "ctest --test-dir build -R even"),
    ];
    let cited = citation("src/stats.c", 4, "return values[middle];");
    only_the_right_fix_lands(&rig, "cmake", cited, tests, "odd");
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn cmake_with_build_folders_of_the_user_and_the_agent_that_are_not_ignored() {
    for flags in [&[][..], &["--include-uncommitted"]] {
        let rig = project("cmake", CMAKE_TOOLS);
        let configured = rig.command("cmake").args(["-B", "build"]).output();
        assert!(configured.unwrap().status.success());
        let configuration = rig.read("build/CMakeCache.txt");
        // An untracked file calls for the last check, in a copy of the checkout.
        rig.write("notes.txt", "");
        let cited = citation("src/stats.c", 4, "return values[middle];");
        let fix = Fix::new("An even count has two middles.", cited);
        let report = fix.test("tests/even.c", "even", "./build/even").report;
        let work = format!(
            "cp -r {:?}/. . && cmake -B build && cmake -B out/debug && \
             head -c 9000000 /dev/zero >build/large",
            fixture("cmake/right")
        );
        rig.agent("h1", Agent::new().sh(&work).report(&report));

        let ran = rig.run(flags);

        ran.ends(0, "applied");
        let checks = ran.hypothesis("h1")["checks"].to_string();
        let only_the_fix = "\"changes CMakeLists.txt, src/stats.c, tests/even.c\"";
        assert!(checks.contains(only_the_fix), "{ran}");
        assert_eq!(rig.read("build/CMakeCache.txt"), configuration);
    }
}
