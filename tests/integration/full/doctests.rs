//! Fixes whose regression test is an example in the documentation, under each real runner.

use crate::support::*;

/// A project whose `double` triples, and a runner for its examples.
struct Project<'a> {
    tools: &'a [&'a str],
    files: Files<'a>,
    path: &'a str,
    /// The source, with `DOCS` for the documentation of `double` and `FACTOR` for its factor.
    source: &'a str,
    /// That documentation, with `EXAMPLE` for an example.
    docs: &'a str,
    /// Examples that show the bug, pass with or without it, and need `helper`.
    examples: [&'a str; 3],
    /// A function that only the fix has.
    helper: &'a str,
    command: &'a str,
}

impl Project<'_> {
    fn text(&self, example: Option<&str>, factor: &str) -> String {
        let docs = example
            .map(|example| self.docs.replace("EXAMPLE", example))
            .unwrap_or_default();
        self.source.replace("DOCS", &docs).replace("FACTOR", factor)
    }

    fn rig(&self, example: Option<&str>) -> Rig {
        let mut rig =
            Rig::with_files(&[self.files, &[(self.path, &self.text(example, "3"))]].concat());
        for tool in self.tools {
            rig.tool(tool);
        }
        rig.bug = "double(2) gives 6".into();
        rig.suite = Some(self.command.into());
        rig
    }

    fn fix(&self, text: &str) -> Agent {
        Fix::new(
            "The factor is wrong",
            citation(self.path, 1, self.source.lines().next().unwrap()),
        )
        .file(self.path, text)
        .test(self.path, "double", self.command)
        .uncommitted()
    }

    /// `id` is the new doctest's, and `unsound` is in the reason for refusing one that needs the helper.
    #[track_caller]
    fn proves_a_first_example(&self, id: &str, unsound: &str) {
        let rig = self.rig(None);
        for (hypothesis, example) in ["h1", "h2", "h3"].into_iter().zip(self.examples) {
            rig.agent(
                hypothesis,
                self.fix(&(self.text(Some(example), "2") + self.helper)),
            );
        }
        let ran = rig.run(&[]);
        rig.applied(&ran, &["h1"]);
        let checks = ran.hypothesis("h1")["checks"].to_string();
        assert!(
            checks.contains(&format!("{id} fails")),
            "the doctest did not turn{ran}"
        );
        assert!(
            checks.contains("passes (2 tests)"),
            "the suite was miscounted{ran}"
        );
        assert!(
            ran.reasons("h2").contains("passes without the fix"),
            "{ran}"
        );
        assert!(ran.reasons("h3").contains(unsound), "{ran}");
    }
}

const MISSING_NAME: &str = "a name that the fix adds";

const DOCTEST: Project = Project {
    tools: &[],
    files: &[(".gitignore", "__pycache__\n.pytest_cache\n")],
    path: "calc.py",
    source: "def double(n):\nDOCS    return n * FACTOR\ndef old():\n    '>>> old()'\n",
    docs: "    '''Twice n.\n\n    EXAMPLE\n    '''\n",
    examples: [
        ">>> double(2)\n    4",
        ">>> double(0)\n    0",
        ">>> helper()",
    ],
    helper: "def helper(): pass\n",
    command: "python3 -m doctest calc.py",
};

#[test]
fn a_first_docstring_is_the_test_under_the_doctest_module() {
    DOCTEST.proves_a_first_example("calc.py::calc.double", MISSING_NAME);
}

#[test]
fn a_first_docstring_is_the_test_under_pytest() {
    Project {
        tools: &["pytest"],
        command: "pytest --doctest-modules",
        ..DOCTEST
    }
    .proves_a_first_example("calc.py::calc.double", MISSING_NAME);
}

#[test]
fn a_first_docstring_is_the_test_under_unittest() {
    let loader = "import calc, doctest\ndef load_tests(*_): return doctest.DocTestSuite(calc)\n";
    Project {
        files: &[DOCTEST.files[0], ("test_docs.py", loader)],
        command: "python3 -m unittest",
        ..DOCTEST
    }
    .proves_a_first_example("calc.py::calc.double", MISSING_NAME);
}

#[test]
fn an_old_example_that_fails_is_the_test_even_after_a_file_that_fails() {
    let files = &[DOCTEST.files[0], ("broken.txt", ">>> 1\n2\n")];
    let project = Project {
        files,
        command: "python3 -m doctest broken.txt calc.py",
        ..DOCTEST
    };
    let example = Some(project.examples[0]);
    let rig = project.rig(example);
    rig.agent("h1", project.fix(&project.text(example, "2")));
    rig.applied(&rig.run(&[]), &["h1"]);
}

#[test]
fn a_fix_that_rewrites_an_old_example_or_only_bends_one_is_not_landed() {
    let rig = DOCTEST.rig(Some(">>> double(1)\n    3"));
    rig.agent(
        "h1",
        DOCTEST.fix(&DOCTEST.text(Some(DOCTEST.examples[0]), "2")),
    );
    rig.agent(
        "h2",
        DOCTEST.fix(&DOCTEST.text(Some(">>> double(2)\n    6"), "3")),
    );
    let ran = rig.run(&[]);
    assert!(ran.reasons("h1").contains("rewrites old tests"), "{ran}");
    assert!(ran.reasons("h2").contains("changes only tests"), "{ran}");
    rig.untouched();
}

#[test]
fn a_doctest_does_not_vouch_for_a_test_function_in_the_same_file() {
    let source = &format!(
        "{}def test_double(): assert double(2) == 4\n",
        DOCTEST.source
    );
    let project = Project {
        tools: &["pytest"],
        source,
        command: "pytest --doctest-modules calc.py",
        ..DOCTEST
    };
    let rig = project.rig(None);
    rig.agent(
        "h1",
        project.fix(
            &project
                .text(Some(project.examples[1]), "3")
                .replace("== 4", "== 6"),
        ),
    );
    let ran = rig.run(&[]);
    assert!(
        ran.reasons("h1")
            .contains("holds both the test and the fix"),
        "{ran}"
    );
    rig.untouched();
}

const CARGO: Project = Project {
    tools: &["cargo", "rustc", "rustdoc", "cc", "ld"],
    files: &[
        (".gitignore", "target\nCargo.lock\n"),
        (
            "Cargo.toml",
            "[package]\nname = 'calc'\nversion = '0.1.0'\nedition = '2021'\n[profile.dev]\ndebug = false\n",
        ),
    ],
    path: "src/lib.rs",
    source: "/// ```\n/// calc::old();\n/// ```\npub fn old() {}\nDOCSpub fn double(n: u8) -> u8 { n * FACTOR }\n",
    docs: "/// ```\n/// EXAMPLE;\n/// ```\n",
    examples: [
        "assert_eq!(calc::double(2), 4)",
        "assert_eq!(calc::double(0), 0)",
        "calc::helper()",
    ],
    helper: "pub fn helper() {}\n",
    command: "cargo test",
};

#[test]
fn a_first_example_is_the_test_under_plain_cargo_test() {
    CARGO.proves_a_first_example("src/lib.rs::double (doc)", "does not load");
}

#[test]
fn a_changed_example_is_the_test_under_cargo_test_doc() {
    let project = Project {
        command: "cargo test --doc double",
        ..CARGO
    };
    let rig = project.rig(Some(project.examples[1]));
    let both = project.examples[..2].join("; ");
    rig.agent("h1", project.fix(&project.text(Some(&both), "2")));
    rig.applied(&rig.run(&[]), &["h1"]);
}

/// Runs a fix to `double` that adds a unit test. At base, `double` has the `example` and the unit
/// test `old_check`. The fix turns each 3 in them into a 2.
fn run_with_unit_test(example: &str, old_check: &str) -> (Rig, Ran) {
    let source = &format!(
        "{}#[cfg(test)]\nmod tests {{\n    #[test]\n    fn old() {{ {old_check} }}\n    // NEW\n}}\n",
        CARGO.source
    );
    let project = Project {
        source,
        command: "cargo test --lib",
        ..CARGO
    };
    let mut rig = project.rig(Some(example));
    rig.suite = None;
    let new_test = "#[test]\n    fn double() { assert_eq!(crate::double(2), 4) }";
    let fixed = project.text(Some(example), "3").replace('3', "2");
    rig.agent("h1", project.fix(&fixed.replace("// NEW", new_test)));
    let ran = rig.run(&[]);
    (rig, ran)
}

#[test]
fn examples_that_a_fix_leaves_alone_do_not_run_again_with_the_old_tests() {
    let (rig, ran) = run_with_unit_test(CARGO.examples[1], "assert_eq!(crate::double(0), 0)");

    rig.applied(&ran, &["h1"]);
    assert!(ran.stages("h1").contains(&"old-tests".into()), "{ran}");
    let mut logs = ran.logs();
    logs.retain(|(_, log)| log.contains("Doc-tests calc"));
    let names: Vec<_> = logs.iter().map(|(name, _)| name).collect();
    assert_eq!(names, ["base-baseline", "h1-suite"]);
}

#[test]
fn an_example_that_is_bent_beside_a_new_unit_test_is_found() {
    let (rig, ran) = run_with_unit_test("assert_eq!(calc::double(1), 3)", "");

    rig.refused(&ran, "review");
    assert!(ran.reasons("h1").contains("double (doc)"), "{ran}");
}

#[test]
fn a_unit_test_that_is_bent_beside_unchanged_examples_is_found() {
    let (rig, ran) = run_with_unit_test(CARGO.examples[1], "assert_eq!(crate::double(1), 3)");

    rig.refused(&ran, "review");
    assert!(ran.reasons("h1").contains("tests::old"), "{ran}");
}
