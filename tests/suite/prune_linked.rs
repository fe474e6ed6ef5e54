//! `prune` on what linkers really produce. AMD's own COMGR looks for the code in the loaded file.

use crate::support::{Scratch, with_sid};

const PRELUDE: &str = "hip='clang++-22 -nogpulib -no-hip-rt -fPIC -O1 --offload-arch=gfx906 --offload-arch=gfx90a:xnack- --offload-arch=gfx1100'
    libs=\"-Wl,--build-id,--allow-shlib-undefined -L. -lruntime\"
    start() { if [[ -e with-library ]]; then EXTRA_LIB=$PWD/$1:$PWD $PEERS run ./with-library; else EXTRA_LIB=$PWD $PEERS run $1/libk.so; fi; }";

fn prepare() -> Scratch {
    let scratch = Scratch::new();
    scratch.amd_headers();
    scratch.ok(format!("{PRELUDE}; c++ -std=c++17 -shared -fPIC $T/prune/runtime.cpp -o libruntime.so {}; c++ -fPIC -c $T/prune/main.cpp
        for n in 1 2; do for kind in plain:-O1 rdc:-fgpu-rdc packed:--offload-compress; do
          $hip -nogpuinc ${{kind#*:}} -DNUMBER=$n -c $T/prune/unit.hip -o ${{kind%:*}}$n.o; done; done", with_sid("libamd_comgr.so.3")));
    scratch
}

/// `link` makes `in/libk.so`, which is an executable if it has `main.o`.
fn check(scratch: &Scratch, link: &str, shrinks: bool) {
    let host = if link.contains("main.o") {
        ""
    } else {
        "c++ main.o -Lin -lk $libs -o with-library"
    };
    let before = scratch.ok(format!(
        "{PRELUDE}; rm -rf in out with-library; mkdir in out; {link}; {host}
        start in | grep -v gfx906"
    ));
    let expected: String = before
        .lines()
        .filter(|line| !line.starts_with("gfx1100"))
        .map(|line| format!("{line}\n"))
        .collect();
    assert!(
        expected.contains("gfx90a")
            && expected.contains("caught 3")
            && expected.contains("build ID"),
        "{link}\n{before}"
    );
    for flags in ["", "--compress"] {
        let after = scratch.ok(format!(
            "{PRELUDE}; offloadkit prune in/libk.so --keep gfx90a {flags} -o out/libk.so >/dev/null; start out"
        ));
        assert_eq!(after, expected, "{link} {flags}");
        assert!(
            !shrinks
                || scratch.read("out/libk.so").len() + 60_000 < scratch.read("in/libk.so").len(),
            "{link}"
        );
        scratch.ok("for it in in out; do (cd $it; readelf -aW libk.so 2>&1 >/dev/null | sed 's/[0-9]//g' >warnings); done; diff {in,out}/warnings");
        for tool in [
            "strip",
            "llvm-strip-22",
            "eu-strip",
            "patchelf --set-rpath /a/rather/long/new/path",
        ] {
            let edited = scratch.ok(format!(
                "{PRELUDE}; rm -rf edited; cp -r out edited; {tool} edited/libk.so; start edited"
            ));
            assert_eq!(edited, expected, "{link} {flags}, after {tool}");
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn every_linkers_libraries_and_executables_shrink_and_load() {
    let scratch = prepare();
    for linker in ["bfd", "gold", "lld"] {
        for kind in ["-shared", "-pie main.o", "-no-pie main.o"] {
            check(
                &scratch,
                &format!("clang++-22 -fuse-ld={linker} {kind} plain?.o $libs -o in/libk.so"),
                true,
            );
        }
    }
}

#[test]
#[ignore = "needs the reference tools"]
fn unusual_layouts_shrink_and_load() {
    let scratch = prepare();
    for (link, shrinks) in [
        ("c++ -shared plain?.o -Wl,-z,pack-relative-relocs $libs -o in/libk.so", true),
        ("clang++-22 -fuse-ld=lld -pie main.o plain?.o -Wl,-z,pack-relative-relocs $libs -o in/libk.so", true),
        ("$hip -fgpu-rdc --hip-link -shared rdc?.o $libs -o in/libk.so", true),
        ("$hip -fgpu-rdc --hip-link -fuse-ld=lld main.o rdc?.o $libs -o in/libk.so", true),
        ("c++ -shared plain?.o -Wl,-z,noseparate-code,-z,max-page-size=16384 $libs -o in/libk.so", true),
        ("c++ -shared plain1.o packed2.o $libs -o in/libk.so", true),
        ("c++ -shared packed?.o $libs -o in/libk.so", false),
        ("c++ -shared plain?.o $libs -o in/libk.so; patchelf --set-rpath /an/earlier/path in/libk.so", true),
        ("c++ -no-pie main.o plain?.o $libs -o in/libk.so; patchelf --set-rpath /an/earlier/path in/libk.so", true),
        ("c++ -shared plain?.o $libs -o in/libk.so; offloadkit prune in/libk.so --keep gfx90a,gfx1100 --in-place >/dev/null", true),
        ("ld -r plain?.o -o both.o; rm -f both.a; ar rcs both.a both.o; offloadkit prune both.a --keep gfx90a,gfx1100 --in-place >/dev/null
          c++ main.o both.a $libs -o in/libk.so", true),
    ] {
        check(&scratch, link, shrinks);
    }
    scratch.write(
        "stray.s",
        ".section .hip_fatbin,\"a\"\n.balign 4096\nstart: .incbin \"bundle\"\n.data\n.quad start + 8\n",
    );
    scratch.fails(
        2,
        "where no bundle starts",
        "cp $F/plain.hipfb bundle; cc -shared stray.s -o stray.so; offloadkit prune stray.so --keep gfx1100 -o x",
    );
}
