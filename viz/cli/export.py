"""`tilescope export`."""

from argparse import Namespace

from tilescope.kernels.gpu import recording
from tilescope.kernels.system.files import check_writable, write_atomically
from tilescope.viz.cli.output import say
from tilescope.viz.lessons.build import lesson_deck, titles
from tilescope.viz.player.bundle import handout
from tilescope.viz.timings import Recorded


def export(args: Namespace) -> int:
    check_writable(args.out)
    source = Recorded(recording.load(args.recording) if args.recording else recording.shipped())
    deck, used = lesson_deck(args.lesson, source)
    write_atomically(args.out, handout(deck, titles()[args.lesson]))
    say(f"Wrote {len(deck.slides)} slides to {args.out}. Times: {used.label}")
    return 0
