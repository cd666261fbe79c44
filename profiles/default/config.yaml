# Applied to every run from this folder, also beside another profile.

# Content decides what reruns, so Snakemake's own records play no part.
rerun-triggers: mtime
ignore-incomplete: true

# The workflow locks its output root in a way that ends with the process.
nolock: true

# One failing partition does not stop the others.
keep-going: true

# Longest job first, with no solver to start.
scheduler: greedy

# Snakemake would answer a target after `--config` with a traceback, before it reads the workflow.
__use_yte__: true
__definitions__:
  - |
    import itertools, sys
    words = list(itertools.dropwhile(lambda word: word not in ("--config", "-C"), sys.argv))[1:]
    for word in itertools.takewhile(lambda word: not word.startswith("-"), words):
        if "=" not in word or "/" in word.partition("=")[0]:
            print(
                f"Error: `{word}` follows --config, which takes only key=value. A target goes "
                f"first: snakemake {word} --cores 2 --config ... A path with blanks goes in quotes.",
                file=sys.stderr,
            )
            sys.exit(2)
