//! A worktree is as ordinary a place to build and test in as the checkout, and shares nothing that it should not.

#[allow(dead_code)]
use super::agents::vendor;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use crate::support::almanac::*;
use crate::support::*;

/// A rig whose checkout lies in the home folder, as most do, confined by Landlock.
fn in_the_home_folder_under_landlock() -> Rig {
    let mut rig = Rig::new();
    let moved = rig.home.join("almanac");
    fs::rename(std::mem::replace(&mut rig.repo, moved), &rig.repo).unwrap();
    rig.remove_tool("bwrap");
    rig
}

#[test]
fn a_worktree_has_no_dot_folder_above_it_and_room_for_a_socket_in_pytests_tmp_path() {
    for guard in ["bubblewrap", "Landlock"] {
        let mut rig = if guard == "Landlock" {
            in_the_home_folder_under_landlock()
        } else {
            Rig::new()
        };
        rig.tool("pytest");
        rig.suite = Some("true".into());
        let test = "import os, socket\nfrom almanac import leap\n\n\n\
            def test_with_a_name_that_is_longer_than_pytest_keeps(tmp_path):\n    \
            socket.socket(socket.AF_UNIX).bind(str(tmp_path / 'server.sock'))\n    \
            assert '/.' not in os.getcwd() + str(tmp_path)\n    assert not leap.is_leap(1900)\n";
        let name = "test_with_a_name_that_is_longer_than_pytest_keeps";
        let fix = leap_change(LEAP_FIXED).file(LEAP_TEST, test).test(
            LEAP_TEST,
            name,
            &format!("pytest {LEAP_TEST}"),
        );

        rig.agent("h1", fix.uncommitted())
            .run(&["--apply", "never"])
            .ends(0, "proven");

        assert!(
            !PathBuf::from(&rig.calls()[0].env["TMPDIR"]).exists(),
            "a temporary folder is left under {guard}"
        );
    }
}

#[test]
fn the_folders_of_worktrees_are_the_users_alone_and_a_link_in_their_place_is_refused() {
    let rig = Rig::new();
    let gate = rig.gate();
    let running = rig
        .agent("h1", Agent::new().wait_at(&gate).then(Agent::refutes()))
        .start(&[]);
    gate.meanwhile(|| {
        for own in [
            rig.workspaces(),
            rig.calls()[0].env["TMPDIR"].clone().into(),
        ] {
            for folder in own.ancestors().take(2) {
                assert_eq!(
                    folder.metadata().unwrap().permissions().mode() & 0o777,
                    0o700,
                    "{}",
                    folder.display()
                );
            }
        }
    });
    running.finish().ends(1, "no_fix");

    symlink(&rig.home, rig.workspaces()).unwrap();
    rig.run(&[]).fails_with(&["link", "worktree_root"]);
    rig.call(&["clean"]).exits(0);
    assert_eq!(rig.calls().len(), 1);
}

#[test]
fn under_landlock_a_tool_can_make_its_cache() {
    for chosen in [None, Some("my caches")] {
        let mut rig = in_the_home_folder_under_landlock();
        let cache = rig.home.join(chosen.unwrap_or(".cache"));
        if chosen.is_some() {
            rig.env("XDG_CACHE_HOME", &cache);
        }
        rig.agent(
            "h1",
            Agent::new()
                .write(cache.join("go-build/entry").to_str().unwrap(), "kept")
                .then(Agent::refutes()),
        );

        rig.run(&[]).ends(1, "no_fix");

        assert_eq!(rig.read(cache.join("go-build/entry")), "kept");
    }
}

#[test]
fn under_landlock_claude_code_works_though_it_may_not_write_the_settings_that_it_cannot_lock() {
    let mut rig = in_the_home_folder_under_landlock();
    rig.write(
        rig.home.join(".claude.json"),
        r#"{"hasCompletedOnboarding": true}"#,
    );
    fs::create_dir(rig.home.join(".claude")).unwrap();
    rig.agent(
        "h1",
        Agent::new()
            .sh("echo scribble >>~/.claude.json")
            .then(leap_fix().uncommitted()),
    );
    let cli = vendor::Cli::Claude;
    let work = vendor::play_script(&rig);
    let model = Model::deciding(move |_, done| {
        if done == 0 {
            cli.shell(&work)
        } else {
            Turn::Say("Done.")
        }
    });
    cli.connect(&mut rig, &model);

    rig.applied(&vendor::run(&rig, 1, &[]), &["h1"]);

    let settings = rig.read(rig.home.join(".claude.json"));
    assert!(
        settings.contains("hasCompletedOnboarding") && !settings.contains("scribble"),
        "{settings}"
    );
}

/// Has two agents, which are both alive meanwhile, each run `build` in turn. It must make the file `built`.
fn two_agents_build(rig: &mut Rig, build: &str) {
    rig.suite = Some("true".into());
    let [first, second] = [rig.gate(), rig.gate()];
    let builds =
        |id: &str| Agent::new().sh(&format!("{{ {build}; ls built; }} >\"$rig/{id}\" 2>&1"));
    rig.agent("h1", builds("h1").wait_at(&first).then(Agent::refutes()));
    rig.agent(
        "h2",
        Agent::new()
            .wait_at(&second)
            .then(builds("h2"))
            .then(Agent::refutes()),
    );
    let running = rig.start(&["--max-parallel", "2"]);
    first.meanwhile(|| {
        second.open();
        wait_until("h2 has built", || {
            fs::read_to_string(rig.path("h2")).is_ok_and(|said| said.contains("built"))
        });
    });
    running.finish().ends(1, "no_fix");
    for said in ["h1", "h2"].map(|id| rig.read(rig.path(id))) {
        assert!(said.lines().any(|line| line == "built"), "{said}");
    }
}

#[test]
fn no_two_worktrees_share_an_sccache_server() {
    let mut rig = Rig::with_files(&[("main.c", "int main(void) { return 0; }\n")]);
    rig.tool("sccache").tool("gcc").tool("as");

    two_agents_build(
        &mut rig,
        "sccache gcc -c main.c -o main.o && mv main.o built",
    );
}

#[test]
#[ignore = "slow: run with `scripts/test -- --ignored`"]
fn no_two_worktrees_share_a_gradle_daemon() {
    let mut rig = Rig::with_files(&[
        ("settings.gradle", "new File(rootDir, 'built').text = ''\n"),
        (
            "gradle.properties",
            "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
        ),
    ]);
    rig.tool("gradle").tool("java").tool("xargs").tool("echo");
    rig.env("GRADLE_USER_HOME", rig.path("gradle"))
        .env("GRADLE_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");

    two_agents_build(&mut rig, "gradle --daemon --offline --quiet help");
}

#[test]
fn a_build_that_compares_whole_seconds_sees_every_change_of_commit() {
    let build = format!(
        "[ -e out.ignored ] && [ $(date -r {LEAP} +%s) -le $(date -r out.ignored +%s) ] || cp {LEAP} out.ignored"
    );
    let mut rig = Rig::new();
    rig.suite = Some("true".into());
    let test = "tests/test_century.sh";
    let fix = leap_change(LEAP_FIXED).file(test, "grep -q 400 out.ignored\n");
    rig.agent(
        "h1",
        fix.test(test, "century", &format!("sh {test}"))
            .uncommitted(),
    );

    let ran = rig.run(&["--setup", &build, "--build", &build, "--apply", "never"]);

    ran.ends(0, "proven");
}
