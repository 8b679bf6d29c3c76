//! tox's test command, the rebuild of Python's extension modules, and the runners ava and uvu.

use std::fs;

use serde_json::json;

use crate::support::*;

/// Runs a script in the checkout. It must succeed.
#[track_caller]
fn sh(rig: &Rig, script: &str) {
    let done = rig.command("sh").args(["-ec", script]).output().unwrap();
    let stderr = String::from_utf8_lossy(&done.stderr);
    assert!(done.status.success(), "{script}: {stderr}");
}

/// Commits `files`, and makes a `.venv` that borrows pytest, setuptools and Cython from the tools.
fn python_project(files: Files) -> Rig {
    let ignored = ".venv\n__pycache__\n.pytest_cache\nbuild\n*.so\n*.egg-info\n";
    let mut rig = Rig::with_files(&[&[(".gitignore", ignored)], files].concat());
    rig.bug = "double(2) gives 6".into();
    sh(&rig, "python3 -m venv --without-pip .venv");
    let packages = |venv: std::path::PathBuf| {
        let version = fs::read_dir(venv.join("lib")).unwrap().next().unwrap();
        version.unwrap().path().join("site-packages")
    };
    rig.write(
        packages(rig.repo.join(".venv")).join("tools.pth"),
        packages(tools::folder().join("venv")).to_str().unwrap(),
    );
    rig
}

/// A fix that gives `path` the text `source`, with a test that `double(2)` is 4.
fn python_fix(path: &str, source: &str) -> Agent {
    let test = "import calc, unittest\nclass New(unittest.TestCase):\n    \
                def test_doubles(self): self.assertEqual(calc.double(2), 4)\n";
    let command = ".venv/bin/python -m pytest tests/test_new.py";
    Fix::new("The factor is wrong.", citation(path, 1, "n * 3"))
        .file(path, source)
        .file("tests/test_new.py", test)
        .test("tests/test_new.py", "test_doubles", command)
        .uncommitted()
}

const CALC: &str = "def double(n): return n * 3\ndef zero():\n    '''\n    >>> zero()\n    0\n    \
                    '''\n    return double(0)\n";
const OLD_TEST: &str = "import calc, unittest\nclass Old(unittest.TestCase):\n    \
                        def test_zero(self): self.assertEqual(calc.double(0), 0)\n";

/// With tox's `settings`, a right fix lands, and one that breaks `broken` is rejected.
#[track_caller]
fn tox_suite_decides(settings: Files, suite: &str, broken: &str) {
    let files = [
        ("calc/__init__.py", CALC),
        ("tests/test_old.py", OLD_TEST),
        ("benchmarks/test_speed.py", "import os\nos._exit(3)\n"),
    ];
    let rig = python_project(&[&files, settings].concat());
    rig.agent(
        "h1",
        python_fix("calc/__init__.py", &CALC.replace("n * 3", "n + 2")),
    );
    rig.agent(
        "h2",
        python_fix("calc/__init__.py", &CALC.replace("n * 3", "n * 2")),
    );
    let ran = rig.run(&[]);
    rig.applied(&ran, &["h2"]);
    assert_eq!(ran.hypothesis("h1")["verdict"], "rejected", "{ran}");
    assert!(ran.reasons("h1").contains(broken), "{ran}");
    let checks = ran.hypothesis("h2")["checks"].to_string();
    let passes = json!(format!("`{suite}` passes")).to_string();
    assert!(checks.contains(passes.trim_matches('"')), "{checks}");
}

#[test]
fn the_suite_keeps_the_options_of_tox_that_choose_tests_and_work_here() {
    let tox = "\u{feff}[tox]\r\nenvlist = lint, py{38,39}\r\n[testenv:py{38,39}]\r\n\
        changedir = {envtmpdir}\r\ncommands =\r\n  lint: flake8\r\n  \
        py{38,39}: coverage run -m pytest -vv -n auto --cov calc --reruns 2 -p missing \\\r\n    \
        -p no:cacheprovider --doctest-modules -m 'not slow' --all --basetemp {envtmpdir} \\\r\n    \
        {posargs:{toxinidir}/tests {envsitepackagesdir}/calc}\r\n  coverage report\r\n";
    let conftest = "def pytest_addoption(parser): parser.addoption('--all', action='store_true')\n";
    tox_suite_decides(
        &[("tox.ini", tox), ("conftest.py", conftest)],
        ".venv/bin/python -m pytest -p no:cacheprovider --doctest-modules -m 'not slow' --all \
         tests calc",
        "calc.zero",
    );
}

#[test]
fn unittest_runs_in_the_folder_and_with_the_variables_that_setup_cfg_gives_tox() {
    let tox = "[tox:tox]\n[testenv]\nchangedir = tests\nsetenv = DATA = {toxinidir}/setup.cfg\n\
               commands = {envpython} -m unittest discover {posargs}\n";
    let test = "import os\nopen(os.environ['DATA']).close()\nopen('test_old.py').close()\n";
    tox_suite_decides(
        &[("setup.cfg", tox), ("tests/test_place.py", test)],
        "cd tests && PYTHONPATH=../.${PYTHONPATH:+:$PYTHONPATH} DATA=\"$PWD\"/../setup.cfg \
         ../.venv/bin/python -m unittest discover",
        "test_zero",
    );
}

#[test]
fn every_test_command_of_tox_toml_runs() {
    let tox = "[env_run_base]\ncommands = [\n\
               ['pytest', { replace = 'posargs', default = ['tests'], extend = true }],\n\
               ['python', '-m', 'doctest', 'README.txt']]\n";
    let readme = ">>> import calc\n>>> calc.double(0)\n0\n";
    tox_suite_decides(
        &[("tox.toml", tox), ("README.txt", readme)],
        "{ code=0; .venv/bin/python -m pytest tests || code=1; \
         .venv/bin/python -m doctest README.txt || code=1; exit $code; }",
        "README.txt",
    );
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn tox_is_read_from_pyproject_in_both_its_forms() {
    for tox in [
        "[tool.tox]\nlegacy_tox_ini = '''\n[testenv]\ncommands = pytest tests\n'''\n",
        "[tool.tox.env.tests]\ncommands = [['pytest', 'tests', '{posargs}']]\n",
    ] {
        let suite = ".venv/bin/python -m pytest tests";
        tox_suite_decides(&[("pyproject.toml", tox)], suite, "test_zero");
    }
}

const C_SOURCE: &str = r#"#define DOUBLE(n) (n * 3)
#include <Python.h>
static PyObject *twice(PyObject *self, PyObject *n) {
    return PyLong_FromLong(DOUBLE(PyLong_AsLong(n)));
}
static PyMethodDef methods[] = {{"double", twice, METH_O}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", 0, -1, methods};
PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
"#;
const C_PATH: &str = "src/calc/_fast.c";
const SETUP_PY: &str = "from setuptools import Extension, setup\nsetup(name='calc', \
    package_dir={'': 'src'}, \
    ext_modules=[Extension('calc._fast', ['src/calc/_fast.c'], optional=True)])\n";

/// A project whose `double` is compiled, installed with `pip install -e`.
fn extension_project(files: Files) -> Rig {
    let common = [
        ("src/calc/__init__.py", "from ._fast import double\n"),
        ("tests/test_old.py", OLD_TEST),
    ];
    let rig = python_project(&[&common, files].concat());
    rig.tool("gcc").tool("as").tool("ld");
    rig.tool(if cfg!(target_arch = "aarch64") {
        "aarch64-linux-gnu-gcc"
    } else {
        "x86_64-linux-gnu-gcc"
    });
    sh(
        &rig,
        ".venv/bin/python -m pip -q install --no-index --no-build-isolation --no-deps -e .",
    );
    rig
}

/// A right fix to the compiled `source` is proven, and one that breaks the suite is rejected.
#[track_caller]
fn extension_is_rebuilt(rig: &Rig, path: &str, source: &str) -> Ran {
    rig.agent("h1", python_fix(path, &source.replace("n * 3", "n + 2")));
    rig.agent("h2", python_fix(path, &source.replace("n * 3", "n * 2")));
    let ran = rig.run(&[]);
    rig.applied(&ran, &["h2"]);
    assert_eq!(ran.hypothesis("h1")["verdict"], "rejected", "{ran}");
    assert!(ran.reasons("h1").contains("test_zero"), "{ran}");
    ran
}

#[test]
fn an_extension_in_setup_py_is_rebuilt_and_must_compile_though_it_is_optional() {
    let rig = extension_project(&[("setup.py", SETUP_PY), (C_PATH, C_SOURCE)]);
    rig.agent("h3", python_fix(C_PATH, &C_SOURCE.replace("n * 3", "n *")));
    let ran = extension_is_rebuilt(&rig, C_PATH, C_SOURCE);
    assert!(ran.reasons("h3").contains("breaks the build"), "{ran}");
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn an_extension_in_pyproject_is_rebuilt() {
    let manifest = "[project]\nname = 'calc'\nversion = '1'\n[[tool.setuptools.ext-modules]]\n\
                    name = 'calc._fast'\nsources = ['src/calc/_fast.c']\n";
    let rig = extension_project(&[("pyproject.toml", manifest), (C_PATH, C_SOURCE)]);
    extension_is_rebuilt(&rig, C_PATH, C_SOURCE);
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn a_cython_module_is_rebuilt_from_its_source_and_not_from_the_old_c() {
    let setup = "from Cython.Build import cythonize\nfrom setuptools import setup\n\
                 import os\nos.environ['CFLAGS'] = '-O0'\n\
                 setup(name='calc', package_dir={'': 'src'}, \
                 ext_modules=cythonize('src/calc/_fast.pyx'))\n";
    let path = "src/calc/_fast.pyx";
    let source = "def double(n): return n * 3\n";
    let rig = extension_project(&[
        ("setup.py", setup),
        (path, source),
        ("src/.gitignore", "*.c\n"),
    ]);
    extension_is_rebuilt(&rig, path, source);
}

#[test]
fn without_a_compiler_a_fix_to_an_extension_is_held_with_advice() {
    let mut rig = extension_project(&[("setup.py", SETUP_PY), (C_PATH, C_SOURCE)]);
    rig.env("CC", "no-such-compiler");
    rig.agent(
        "h1",
        python_fix(C_PATH, &C_SOURCE.replace("n * 3", "n * 2")),
    );
    let ran = rig.run(&[]);
    rig.refused(&ran, "review");
    assert!(ran.reasons("h1").contains("--build"), "{ran}");
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn a_fix_to_an_extension_that_does_not_build_at_base_is_held_with_advice() {
    let needs_library = format!("#include <no_such_library.h>\n{C_SOURCE}");
    let mut rig = extension_project(&[("setup.py", SETUP_PY), (C_PATH, C_SOURCE)]);
    rig.commit_base(&[(C_PATH, &needs_library)]);
    rig.agent(
        "h1",
        python_fix(C_PATH, &needs_library.replace("n * 3", "n * 2")),
    );
    let ran = rig.run(&[]);
    rig.refused(&ran, "review");
    assert!(ran.reasons("h1").contains("--build"), "{ran}");
}

/// A project for ava or uvu, whose one test file has a test that already fails.
struct NodeProject<'a> {
    runner: &'a str,
    /// `module` or `commonjs`.
    module_type: &'a str,
    /// The `test` script, if there is one.
    script: Option<&'a str>,
    /// The test file's first lines, which bring in `test`, `calc` and `is(t, actual, expected)`.
    imports: &'a str,
    /// Its last line.
    ending: &'a str,
    /// The fix's test command.
    command: &'a str,
}

const NODE_TESTS: &str = "test/calc.test.js";

impl NodeProject<'_> {
    fn source(&self, result: &str, more: &str) -> String {
        let export = match self.module_type {
            "module" => "export default",
            _ => "module.exports =",
        };
        format!("{export} {{ double: (n) => {result}, {more} }};\n")
    }

    fn tests(&self, new_test: &str) -> String {
        let Self {
            imports, ending, ..
        } = self;
        format!(
            "{imports}\ntest('unrelated', (t) => is(t, 1, 2));\n{new_test}\n\
             test('zero', (t) => is(t, calc.double(0), 0));\n{ending}\n"
        )
    }

    fn rig(&self) -> Rig {
        let manifest = json!({
            "type": self.module_type,
            "scripts": {"test": self.script},
            "devDependencies": {self.runner: "*"},
        });
        let later = format!(
            "{}\ntest('later', (t) => is(t, 1, 1));\n{}\n",
            self.imports, self.ending
        );
        let mut rig = Rig::with_files(&[
            (".gitignore", "node_modules\n"),
            (
                "package.json",
                &manifest.to_string().replace("\"test\":null", ""),
            ),
            ("calc.js", &self.source("n * 3", "")),
            (NODE_TESTS, &self.tests("")),
            ("test/later.test.js", &later),
        ]);
        rig.bug = "double(2) gives 6".into();
        rig.tool("node").tool("npm").tool("npx");
        let modules = tools::folder()
            .join("npm")
            .join(self.runner)
            .join("node_modules");
        sh(&rig, &format!("cp -a {} .", quote(modules)));
        rig
    }

    fn fix(&self, result: &str, new_test: &str) -> Agent {
        Fix::new("The factor is wrong.", citation("calc.js", 1, "n * 3"))
            .file("calc.js", &self.source(result, "helper: () => 4"))
            .file(NODE_TESTS, &self.tests(new_test))
            .test(NODE_TESTS, "doubles", self.command)
            .uncommitted()
    }

    /// A right fix is proven, and one that breaks a test is rejected by that test's name.
    #[track_caller]
    fn tells_good_from_bad(&self) {
        let rig = self.rig();
        let test = "test('doubles', (t) => is(t, calc.double(2), 4));";
        rig.agent("h1", self.fix("n * 2", test));
        rig.agent("h2", self.fix("n + 2", test));
        let ran = rig.run(&[]);
        rig.applied(&ran, &["h1"]);
        let checks = ran.hypothesis("h1")["checks"].to_string();
        for expected in [
            "test/calc.test.js::doubles fails",
            "3 pass, and 1 fail as before: test/calc.test.js::unrelated",
        ] {
            assert!(checks.contains(expected), "{expected}: {checks}");
        }
        assert!(
            ran.reasons("h2").contains("test/calc.test.js::zero"),
            "{ran}"
        );
    }

    /// Each new test is refused, for the reason beside it.
    #[track_caller]
    fn refuses(&self, cases: [(&str, &str); 4]) {
        let rig = self.rig();
        let ids = ["h1", "h2", "h3", "h4"];
        for (id, (test, _)) in ids.into_iter().zip(cases) {
            rig.agent(id, self.fix("n * 2", test));
        }
        let ran = rig.run(&[]);
        rig.refused(&ran, "rejected");
        for (id, (_, reason)) in ids.into_iter().zip(cases) {
            assert!(
                ran.reasons(id).contains(reason),
                "{id}: {}",
                ran.reasons(id)
            );
        }
    }
}

const AVA: NodeProject = NodeProject {
    runner: "ava",
    module_type: "module",
    script: Some("ava --fail-fast --serial"),
    imports: "import test from 'ava'; import calc from '../calc.js';\n\
              const is = (t, actual, expected) => t.is(actual, expected);",
    ending: "",
    command: "npx ava test/calc.test.js",
};
const UVU: NodeProject = NodeProject {
    runner: "uvu",
    module_type: "module",
    script: Some("uvu test --bail"),
    imports: "import { test } from 'uvu'; import * as assert from 'uvu/assert';\n\
              import calc from '../calc.js';\n\
              const is = (t, actual, expected) => assert.is(actual, expected);",
    ending: "test.run();",
    command: "npx uvu test calc",
};
const USES_NEW_NAME: (&str, &str) = (
    "test('doubles', (t) => is(t, calc.helper(), 4));",
    "a name that the fix adds",
);
const DOES_NOT_LOAD: (&str, &str) = (
    "const four = calc.absent(); test('doubles', (t) => is(t, four, 4));",
    "does not load",
);

#[test]
fn ava_is_read_from_worker_threads_behind_npm_test_and_does_not_stop_early() {
    AVA.tells_good_from_bad();
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn ava_is_detected_without_a_script_and_read_from_child_processes() {
    let command = "npx ava --no-worker-threads --tap test/calc.test.js";
    NodeProject {
        script: None,
        command,
        ..AVA
    }
    .tells_good_from_bad();
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn an_ava_test_that_is_skipped_does_not_load_or_does_not_run_proves_nothing() {
    let command = "npx ava test/calc.test.js --match doubles";
    NodeProject { command, ..AVA }.refuses([
        (
            "test.skip('doubles', (t) => t.pass());",
            "doubles is skipped",
        ),
        USES_NEW_NAME,
        DOES_NOT_LOAD,
        (
            "test.before(() => { throw Error('no database'); }); test('doubles', () => 1);",
            "no database",
        ),
    ]);
}

#[test]
fn uvu_is_read_behind_npm_test_and_does_not_stop_early() {
    UVU.tells_good_from_bad();
}

#[test]
fn uvu_is_detected_without_a_script_and_read_in_a_commonjs_file_that_node_runs() {
    NodeProject {
        module_type: "commonjs",
        script: None,
        imports: "const { test } = require('uvu'); const calc = require('../calc.js');\n\
                  const is = (t, actual, expected) => require('uvu/assert').is(actual, expected);",
        command: "node test/calc.test.js",
        ..UVU
    }
    .tells_good_from_bad();
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn a_uvu_test_that_exits_does_not_load_or_does_not_run_proves_nothing() {
    UVU.refuses([
        (
            "test('doubles', () => process.exit(0));",
            "could not be read to their end",
        ),
        USES_NEW_NAME,
        DOES_NOT_LOAD,
        (
            "test.before(() => { throw Error('no database'); }); test('doubles', () => 1);",
            "no database",
        ),
    ]);
}
