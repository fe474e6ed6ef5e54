//! Debian's rocBLAS, rocRAND and hipBLASLt, beside the real tools.

use crate::support::{Scratch, assert_same_lines, with_sid};

#[test]
#[ignore = "needs the reference tools and the corpus"]
fn extracted_code_is_llvms_and_parses_as_in_comgr() {
    let scratch = Scratch::new();
    scratch.amd_headers();
    let compared = scratch.ok(format!("c++ -std=c++17 -O1 $T/comgr/survey.cpp {}
        offloadkit extract $CORPUS/librocrand1/librocrand.so.1 -t gfx90a -o code >/dev/null
        for file in $(find $CORPUS/libhipblaslt1 -name '*gfx90a*.co' -size -300k | sort | awk 'NR % 8 == 0'); do
          offloadkit verify $file >/dev/null; offloadkit extract $file -o code >/dev/null
          id=$($LLVM/bin/clang-offload-bundler -type=o -list -input=$file | grep gfx)
          $LLVM/bin/clang-offload-bundler -type=o -unbundle -input=$file -targets=$id -output=- | cmp - code/${{file##*/}}-*
        done
        $PEERS run ./a.out code/* >theirs; LD_LIBRARY_PATH=$LIB ./a.out code/* | diff - theirs; wc -l <theirs", with_sid("libamd_comgr.so.3")));
    assert!(compared.trim().parse::<u32>().unwrap() > 15);
}

#[test]
#[ignore = "needs the reference tools and the corpus"]
fn kernel_names_are_demangled_as_by_llvm() {
    let scratch = Scratch::new();
    for library in ["librocblas4/librocblas.so.4", "librocrand1/librocrand.so.1"] {
        let report = scratch.json(format!(
            "offloadkit kernels $CORPUS/{library} -t gfx90a --json"
        ));
        let column = |key: &str| -> Vec<&str> {
            report["kernels"]
                .as_array()
                .unwrap()
                .iter()
                .map(|kernel| kernel[key].as_str().unwrap())
                .collect()
        };
        scratch.write("names", column("name").join("\n"));
        let (ours, theirs) = (
            column("demangled_name"),
            scratch.ok("llvm-cxxfilt-22 <names"),
        );
        assert!(ours.len() > 100);
        assert_same_lines(&ours.join("\n"), &theirs);
    }
}

#[test]
#[ignore = "needs the reference tools and the corpus"]
fn pruned_libraries_load_and_llvm_reads_them() {
    let scratch = Scratch::new();
    scratch.write("load.c", "#include <dlfcn.h>\n#include <stdio.h>\nint main(int c, char **v) { return dlopen(v[1], RTLD_LAZY) ? 0 : (puts(dlerror()), 1); }");
    scratch.ok("cc load.c; echo 'void roctxRangePushA(void) {} void roctxRangePop(void) {} void roctxMarkA(void) {}' | cc -shared -xc - -o libroctx64.so.4");
    for library in ["librocblas4/librocblas.so.4", "librocrand1/librocrand.so.1"] {
        scratch.ok(format!(
            "offloadkit prune $CORPUS/{library} --keep gfx90a -o small.so; EXTRA_LIB=$PWD $PEERS run ./a.out ./small.so"
        ));
        let listed =
            scratch.ok("llvm-readobj-22 --offloading small.so | grep -o 'gfx[0-9a-z]*' | sort -u");
        assert_eq!(listed, "gfx90a\n");
    }
}
