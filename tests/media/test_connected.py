import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from polypdesk.core.connected import components

NODES = 30


@given(st.lists(st.tuples(st.integers(0, NODES - 1), st.integers(0, NODES - 1)), max_size=40))
def test_components_are_scipy_s_named_by_their_lowest_node(links):
    first, second = np.array(links, int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), (first, second)), (NODES, NODES))
    labels = connected_components(graph, directed=False)[1].tolist()
    assert components(NODES, first, second).tolist() == [labels.index(each) for each in labels]
