import pytest
import threadpoolctl

import opdock as od


def test_sees_limits_and_restores_the_pool():
    before = od.get_num_threads()
    with threadpoolctl.threadpool_limits(3, user_api="opdock"):
        assert od.get_num_threads() == 3
        (ours,) = threadpoolctl.ThreadpoolController().select(user_api="opdock").info()
        assert (ours["num_threads"], ours["version"]) == (3, od.__version__)
        with threadpoolctl.threadpool_limits(1):
            assert od.get_num_threads() == 1
    assert od.get_num_threads() == before


@pytest.mark.parametrize(
    "imports",
    ["import opdock, threadpoolctl", "import threadpoolctl; threadpoolctl.threadpool_info()"],
)
def test_either_order_of_imports(python, imports):
    script = f"""
        {imports}
        import opdock
        threadpoolctl.threadpool_limits(2)
        print(opdock.get_num_threads())
    """
    assert python(script, OPDOCK_NUM_THREADS="5") == "2"


def test_a_bad_setting_does_not_break_other_libraries(python):
    script = """
        import opdock, threadpoolctl
        with threadpoolctl.threadpool_limits(1, user_api="blas"):
            ours = threadpoolctl.ThreadpoolController().select(user_api="opdock")
            print(ours.info()[0]["num_threads"])
    """
    assert python(script, OPDOCK_NUM_THREADS="many") == "None"
