//! The `browser` check, in a real Chromium, on the app in `fixtures/login`.

use crate::support::*;

const PASSWORD: &str = "correct horse&battery";
const FORM: &str = include_str!("../../../fixtures/login/form.py");
const SETTINGS: &str = include_str!("../../../fixtures/login/.pdebug.yaml");

fn login_app() -> Rig {
    let app = include_str!("../../../fixtures/login/app.py");
    let ignored = ".env\n__pycache__\n";
    let mut rig = Rig::with_files(&[
        ("app.py", app),
        ("form.py", FORM),
        (".pdebug.yaml", SETTINGS),
        (".gitignore", ignored),
    ]);
    rig.write(".env", format!("APP_PASSWORD='{PASSWORD}'\n"));
    rig.tool("chromium");
    rig.bug = "I cannot sign in".into();
    rig
}

/// A fix that decodes a field with `decoder`, and a unit test that either decoder passes.
fn fix(decoder: &str) -> Fix {
    let source = format!(
        "from urllib.parse import {decoder}\n{}",
        FORM.replace("dict(", &format!("{decoder}(dict("))
            .replace("[name]", "[name])")
    );
    let test = "import unittest, form\nclass Form(unittest.TestCase):\n    def test_sign(self): self.assertEqual(form.field('a=%26', 'a'), '&')\n";
    let fix = Fix::new(
        "Fields are not decoded.",
        citation("form.py", 2, "return dict("),
    )
    .file("form.py", &source);
    fix.file("test_form.py", test).test(
        "test_form.py",
        "test_sign",
        "python3 -m unittest test_form",
    )
}

#[test]
fn a_fix_that_leaves_the_page_broken_is_refused_and_the_password_is_kept_nowhere() {
    let rig = login_app();
    rig.agent("h1", fix("unquote").uncommitted())
        .agent("h2", fix("unquote_plus").uncommitted());
    let ran = rig.run(&[]);
    rig.applied(&ran, &["h2"]);
    assert!(
        ran.reasons("h1").contains("step 4"),
        "{}",
        ran.reasons("h1")
    );
    ran.mentions(&["steps pass; at base, step 4"]);
    let shots = ran.session_dir().join("screenshots");
    let [before, after] =
        ["base.png", "h2.png"].map(|name| std::fs::read(shots.join(name)).unwrap());
    assert!(before.starts_with(b"\x89PNG") && after.starts_with(b"\x89PNG") && before != after);
    assert_eq!(
        rig.read(shots.join("base.console.txt")),
        "refused <secret>\n"
    );
    let found = rig
        .command("grep")
        .args(["-rl", "horse"])
        .arg(ran.session_dir())
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
    assert!(!(ran.stdout + &ran.stderr).contains("horse"));
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn it_is_a_reproducer_that_an_investigator_can_call_and_cannot_edit() {
    let rig = login_app();
    let calls = Agent::new().sh("pdebug browser --json >\"$rig/seen\"");
    let bent = fix("unquote").file(".pdebug.yaml", &SETTINGS.replace("Welcome", "Sign in"));
    rig.agent("h1", calls.then(bent.uncommitted()));
    let ran = rig.run(&["--repro", "pdebug browser"]);
    rig.refused(&ran, "rejected");
    assert!(ran.reasons("h1").contains("reproducer"));
    assert!(rig.read(rig.path("seen")).contains("\"steps_passed\": 3"));
}

#[test]
fn an_app_that_does_not_come_up_and_a_bad_setting_are_each_named() {
    let rig = login_app();
    for (from, to, code, words) in [
        (
            "python3 app.py",
            "sleep 999\n  start_seconds: 1",
            1,
            "did not listen",
        ),
        ("python3 app.py", "no-such-server", 1, "no-such-server"),
        ("$APP_PASSWORD", "$UNSET", 2, "$UNSET"),
        ("click:", "tap:", 2, "tap"),
        ("step_seconds: 4", "chromium: /no/chrome", 2, "/no/chrome"),
    ] {
        rig.write(".pdebug.yaml", SETTINGS.replace(from, to));
        rig.call(&["browser"]).exits(code).mentions(&[words]);
    }
}
