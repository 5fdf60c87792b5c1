"""Show the clusters with their sizes and names, and the settings."""

from argparse import ArgumentParser, Namespace
from contextlib import closing

from artstream.cli import options as shared
from artstream.cli.output import counted, write_lines


def configure(parser: ArgumentParser) -> None:
    shared.add_state(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(options: Namespace) -> None:
    from artstream.store.migration import open_state
    from artstream.store.summary import describe
    from extractors import BackboneSpec

    with closing(open_state(options.state, writer=False)) as database:
        info = describe(database)
    if options.json:
        return write_lines([info])
    source = BackboneSpec(**info["backbone"]) if info["backbone"] else "ready-made vectors"
    settings = ", ".join(
        f"{name} {'auto' if value is None else value}" for name, value in (info["settings"] or {}).items()
    )
    refined = info["refinements"] or {"last": None}
    facts = {
        "State": f"{info['state']} (format {info['format']})",
        "Items": f"{info['items']:,}, of which {info['unassigned']:,} in no cluster; {info['failed']:,} more failed",
        "Vectors": info["width"] and f"{source}, width {info['width']}",
        "Settings": settings,
        "Refinements": refined["last"]
        and "{accepted} accepted, {discarded} discarded (the last: {last})".format(**refined),
        "Corrections": info["corrections"],
    }
    lines = [f"{name + ':':13}{value}" for name, value in facts.items() if value]
    lines += [
        "",
        counted(len(info["clusters"]), "cluster")
        + ("" if info["sizes_exact"] else ", sizes estimated until the next refine"),
    ]
    lines += [f"{'cluster':>8}{'items':>10}  name"] * bool(info["clusters"])
    lines += [f"{c['cluster']:>8}{c['size']:>10,}  {c['name'] or ''}".rstrip() for c in info["clusters"]]
    print("\n".join(lines).encode(errors="backslashreplace").decode())
