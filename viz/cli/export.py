"""`tilescope export`."""

from argparse import Namespace

from kernels.files import check_writable, write_atomically
from kernels.gpu import recording
from viz.cli.output import say
from viz.lessons.build import lesson_deck, titles
from viz.player.bundle import handout
from viz.timings import Recorded


def export(args: Namespace) -> int:
    check_writable(args.out)
    source = Recorded(recording.load(args.recording) if args.recording else recording.shipped())
    deck, used = lesson_deck(args.lesson, source)
    write_atomically(args.out, handout(deck, titles()[args.lesson]))
    say(f"Wrote {len(deck.slides)} slides to {args.out}. Times: {used.label}")
    return 0
