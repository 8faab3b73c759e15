"""A fresh process for each contestant: no one inherits another's threads, caches or peak memory."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context


def in_new_process(function, *arguments, **options):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **options).result()
