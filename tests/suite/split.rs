//! `offloadkit split`, and `replace` in a wheel. pip judges the results.

use crate::support::code_objects::code_for;
use crate::support::{Scratch, fixture, read_all};

const NO: i32 = 1;
const ERROR: i32 = 2;
const WHEEL: &str = "my_demo-1.0-py3-none-any.whl";
const GROUPS: &str = "--group Ampere=sm_86 --group hopper=H100";

/// Zips a folder as a wheel, with a true RECORD.
const PACK: &str = r#"
import base64, hashlib, pathlib, sys, zipfile
record = "my_demo-1.0.dist-info/RECORD"
rows = []
with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as wheel:
    for path in sorted(path for path in pathlib.Path("tree").rglob("*") if path.is_file()):
        name, content = str(path.relative_to("tree")), path.read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        rows.append(f"{name},sha256={digest},{len(content)}\r\n")
        wheel.write(path, name)
    wheel.writestr(record, "".join(rows) + f"{record},,\r\n")
"#;

/// Fails unless the RECORD lists exactly the wheel's members, with their digests.
const AUDIT: &str = r#"
import base64, csv, hashlib, sys, zipfile
wheel = zipfile.ZipFile(sys.argv[1])
(record,) = [name for name in wheel.namelist() if name.endswith("/RECORD")]
rows = list(csv.reader(wheel.read(record).decode().splitlines()))
assert sorted(row[0] for row in rows) == sorted(wheel.namelist())
for name, digest, size in rows:
    if name != record:
        content = wheel.read(name)
        assert digest == "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
        assert int(size) == len(content)
"#;

fn with_wheel() -> Scratch {
    let scratch = Scratch::new();
    let metadata = "Metadata-Version: 2.1\r\nName: my-demo\r\nVersion: 1.0\r\n\r\nName: in the description\r\n";
    scratch.write("tree/my_demo-1.0.dist-info/METADATA", metadata);
    scratch.write(
        "tree/my_demo-1.0.dist-info/WHEEL",
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    );
    scratch.write("tree/my_demo-1.0.data/purelib/extra.py", "");
    scratch.write("tree/my_demo/cuda.bin", fixture("nvidia/plain.fatbin"));
    scratch.write("tree/my_demo/hip.bin", fixture("plain.hipfb"));
    scratch
        .step("python3")
        .args(&["-c", PACK, WHEEL])
        .succeeds();
    scratch
}

fn assert_record_is_true(scratch: &Scratch, wheel: &str) {
    scratch
        .step("python3")
        .args(&["-c", AUDIT, wheel])
        .succeeds();
}

#[test]
fn each_group_gets_a_wheel_that_pip_installs() {
    let namings = [
        (
            "",
            ["my_demo-1.0+ampere", "my_demo-1.0+hopper"],
            "Name: my-demo\r\nVersion: 1.0+hopper\r\n",
        ),
        (
            "--suffix",
            ["my_demo_ampere-1.0", "my_demo_hopper-1.0"],
            "Name: my-demo-hopper\r\nVersion: 1.0\r\n",
        ),
    ];
    for (flag, stems, fields) in namings {
        let scratch = with_wheel();
        scratch
            .command(&format!(
                "offloadkit split {WHEEL} {GROUPS} --best-only -o dist {flag}"
            ))
            .succeeds()
            .with_stderr_containing("a vendor's code stays whole");
        let wheels = stems.map(|stem| format!("{stem}-py3-none-any.whl"));
        assert_eq!(scratch.names("dist"), wheels);
        for wheel in &wheels {
            assert_record_is_true(&scratch, &format!("dist/{wheel}"));
        }

        let install = scratch.command("python3 -m pip install --quiet --no-index --target site");
        install.arg(format!("dist/{}", wheels[1])).succeeds();
        let info = format!("site/{}.dist-info", stems[1]);
        let metadata = scratch.read_text(&format!("{info}/METADATA"));
        assert!(
            metadata.ends_with(&format!("{fields}\r\nName: in the description\r\n")),
            "{metadata}"
        );
        scratch.assert_holds(&format!("{info}/offloadkit-targets.txt"), "sm_90\n");
        assert!(scratch.exists("site/extra.py"));
        let entries = read_all(&scratch.read("site/my_demo/cuda.bin")).unwrap();
        assert!(matches!(&entries[..], [only] if only.target == "sm_90a"));
    }
}

#[test]
fn no_wheel_is_written_unless_all_can_be() {
    let scratch = with_wheel();
    let refusals = [
        ("--group old=sm_70", ERROR, "nothing in it serves sm_70"),
        ("--group HOPPER=sm_90", ERROR, "the same name"),
        ("--group ../up=sm_90", ERROR, "letters and digits"),
        ("--max-size 1KB", NO, "the wheel for Ampere would take"),
    ];
    for (flags, code, message) in refusals {
        scratch
            .command(&format!(
                "offloadkit split {WHEEL} {GROUPS} {flags} -o dist"
            ))
            .fails(code, message);
        assert!(!scratch.exists("dist"));
    }
}

#[test]
fn replace_takes_a_wheel_or_a_folder() {
    let scratch = with_wheel();
    let mut code = code_for("gfx1100");
    code.extend([7; 5000]);
    scratch.write("new.co", &code);
    let listed = scratch
        .command("offloadkit list tree/my_demo/hip.bin --json")
        .json();
    let mut entries = listed["files"][0]["bundles"][0]["entries"]
        .as_array()
        .unwrap()
        .iter();
    let address = entries.find(|entry| entry["target"] == "gfx1100").unwrap()["address"]
        .as_str()
        .unwrap();

    for (input, output, result) in [
        (WHEEL, "new/", &format!("new/{WHEEL}")[..]),
        ("tree", "copy", "copy"),
    ] {
        let replace = || {
            scratch.offloadkit(&[
                "replace", input, "--entry", address, "--with", "new.co", "-o", output,
            ])
        };
        replace().fails(ERROR, "say which file is meant");
        replace().words("--file hip.bin").succeeds();
        let extract = scratch.command(&format!(
            "offloadkit extract {result}/my_demo/hip.bin -t gfx1100 -o -"
        ));
        assert_eq!(extract.succeeds().stdout_bytes, code);
    }
    assert_record_is_true(&scratch, &format!("new/{WHEEL}"));
}
