//! Each way to install, used from outside the checkout.

use crate::support::Scratch;

#[test]
#[ignore = "needs CMake and pkg-config, and makes a release build"]
fn cmake_installs_a_prefix_that_can_be_moved() {
    let scratch = Scratch::new();
    scratch.ok("cmake -S $ROOT/cmake -B build -DOFFLOADKIT_TARGET_DIR=$ROOT/target -DCMAKE_INSTALL_LIBDIR=lib; cmake --build build
        cmake --install build --prefix $PWD/first; mv first prefix; rm -r build");
    assert_eq!(
        scratch.names("prefix/lib"),
        ["cmake", "liboffloadkit.so", "offloadkit", "pkgconfig"]
    );
    assert_eq!(
        (scratch.names("prefix/bin"), scratch.names("prefix/include")),
        (vec!["offloadkit".into()], vec!["offloadkit".into()])
    );
    let unbundles = "$F/sample.hipfb hipv4-$AMD-gfx1100 | cmp - $F/gfx1100.co";
    let printed = scratch.ok(format!("unset LD_LIBRARY_PATH; stand_in=$PWD/prefix/lib/offloadkit/stand-in
        build() {{ cmake -S $T/$1 -B $2 -DCMAKE_PREFIX_PATH=$3 && cmake --build $2; }} >/dev/null
        build examples/devices one $PWD/prefix; one/devices
        build stand-in-project two $stand_in; two/unbundle {unbundles}
        cc $T/examples/unbundle.c $(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs offloadkit); LD_LIBRARY_PATH=prefix/lib ./a.out {unbundles}
        c++ $T/examples/devices/devices.cpp -Iprefix/include/offloadkit -L$stand_in -lLLVMOffload; LD_LIBRARY_PATH=$stand_in ./a.out
        $stand_in/clang-offload-bundler --version; $stand_in/clang-unbundle-archive --version"));
    assert!(
        printed.matches("device: ").count() >= 2
            && printed.contains("OffloadKit clang-unbundle-archive"),
        "{printed}"
    );

    let needed = scratch.ok("strip prefix/lib/liboffloadkit.so; readelf -d prefix/lib/liboffloadkit.so | grep NEEDED | grep -v ld-linux | grep -o 'lib[a-z_]*\\.so' | sort");
    assert_eq!(needed, "libc.so\nlibgcc_s.so\n");
    assert!(scratch.read("prefix/lib/liboffloadkit.so").len() <= 4_000_000);
}

#[test]
#[ignore = "needs pip and a package index, and makes a release build"]
fn the_wheel_has_the_package_the_library_and_the_command() {
    let scratch = Scratch::new();
    scratch.ok(
        "python3 -m venv env; env/bin/pip -q wheel $ROOT; env/bin/pip -q install offloadkit-*-py3-none-linux_*.whl",
    );
    let printed = scratch.ok("env/bin/python $T/python/test_package.py; env/bin/offloadkit verify $F/sample.hipfb
        env/bin/python $T/examples/python/with_package.py $F/sample.hipfb gfx90a:xnack-
        python3 $T/examples/python/with_ctypes.py env/lib/*/site-packages/offloadkit/liboffloadkit.so $F/sample.hipfb gfx1100; ls env/lib/*/*/offloadkit/py.typed");
    assert!(
        printed.contains("\nmirror ") && printed.contains("entry 1 starts with b'\\x7fELF'"),
        "{printed}"
    );
    scratch.write("manual.py", examples("docs/api.md", "python"));
    assert!(
        scratch
            .ok("ln -s $T .; env/bin/python manual.py")
            .contains("backend='host'")
    );
}

/// The content of a page's code blocks in one language.
fn examples(page: &str, language: &str) -> String {
    let text = std::fs::read_to_string(format!("{}/{page}", crate::support::ROOT)).unwrap();
    let blocks: String = text
        .split("```")
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect();
    assert!(!blocks.is_empty(), "{page}");
    blocks
}

#[test]
#[ignore = "makes a release build"]
fn the_readmes_command_extracts_the_sample() {
    let scratch = Scratch::new();
    scratch.ok(format!(
        "ln -s $T .; cargo() {{ command cargo $1 --manifest-path $ROOT/Cargo.toml \"${{@:2}}\"; }}\n{}",
        examples("README.md", "sh")
    ));
    let names = scratch.names("code");
    assert!(
        !names.is_empty() && names.iter().all(|name| name.contains("gfx90a")),
        "{names:?}"
    );
}

#[test]
fn the_manuals_commands_run() {
    for page in ["docs/command.md", "docs/prune.md", "docs/bundler.md"] {
        assert!(
            !Scratch::new()
                .ok(format!("ln -s $T .\n{}", examples(page, "sh")))
                .is_empty()
        );
    }
}
