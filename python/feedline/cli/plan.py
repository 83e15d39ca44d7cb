"""Rank the remedies for slow input by rate and cost. A training step that you give really runs."""

import argparse

import feedline as fl
from feedline.cli.common import Report, positive
from feedline.cli.training import add_training, open_training


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training(parser)
    add = parser.add_argument_group("what one rank may use").add_argument
    add("--cores", type=positive, metavar="N", help="default: this machine's")
    add("--memory", metavar="SIZE", help="for a cache, as 64GB (default: half of what is free)")
    add("--disk", metavar="SIZE", help="for a prepared set (default: half of what is free)")
    add("--folder", help="where a prepared set may go")
    add("--gpu-memory", metavar="SIZE", help="left by the step (default: what is free)")
    add(
        "--gpu-as-cores",
        type=float,
        metavar="N",
        help="how many cores the GPU is worth for operators (default: 10)",
    )
    add("--pim-dimms", type=int, metavar="N", help="DIMMs of UPMEM DPUs (default: 0)")
    add("--workers", type=int, metavar="N", help="cores on a Ray cluster (default: 0)")
    add(
        "--network-gbps", type=float, metavar="N", help="bandwidth to the Ray cluster (default: 10)"
    )
    add("--prices", metavar="FILE", help='a JSON file of hourly prices, such as {"gpu": 4.1}')


def execute(arguments: argparse.Namespace) -> Report:
    given = {name: vars(arguments)[name] for name in vars(fl.Resources())}
    if arguments.prices is not None:
        given["prices"] = fl.Prices.load(arguments.prices)
    resources = fl.Resources(**{name: value for name, value in given.items() if value is not None})
    with open_training(arguments) as training:
        plan = fl.plan(**training, resources=resources)
    return Report(plan.to_dict(), str(plan))
