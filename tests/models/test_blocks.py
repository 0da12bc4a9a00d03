import pytest
import torch
from torchvision.models.swin_transformer import ShiftedWindowAttention
from ultralytics.nn.modules import SPP as StockSPP
from ultralytics.nn.tasks import DetectionModel

from repro.errors import UserError
from repro.models.design import Design
from repro.models.gsconv import Shuffle
from repro.models.resspp import SPP
from repro.models.simam import SimAM
from repro.models.spec import own_model
from repro.models.swin import WindowAttention
from repro.models.wconcat import WConcat
from tests.support import NARROW


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def copy_state(source, target):
    target.load_state_dict(dict(zip(target.state_dict(), source.state_dict().values(), strict=True)))


@pytest.mark.parametrize("size", [(8, 8), (16, 24), (13, 19), (5, 20)])
@pytest.mark.parametrize(("window", "shift"), [(8, 0), (8, 4), (7, 3)])
def test_window_attention_is_torchvisions(window, shift, size):
    ours, theirs = WindowAttention(24, 3, window, shift), ShiftedWindowAttention(24, [window] * 2, [shift] * 2, 3)
    ours.positions.data.normal_()
    theirs.qkv, theirs.proj, theirs.relative_position_bias_table = ours.qkv, ours.project, ours.positions
    x = torch.randn(2, *size, 24)
    torch.testing.assert_close(ours(x), theirs(x))


def test_simam_follows_the_papers_energy():
    x = torch.randn(2, 3, 5, 7)
    variance = x.var((2, 3), keepdim=True)
    energy = 4 * (variance + 1e-4) / ((x - x.mean((2, 3), keepdim=True)) ** 2 + 2 * variance + 2e-4)
    torch.testing.assert_close(SimAM()(x), x * (1 / energy).sigmoid())
    assert SimAM()(x[..., :1, :1]).isfinite().all()


def test_the_shuffle_puts_even_channels_first():
    channels = torch.arange(8.0).view(1, 8, 1, 1).expand(2, 8, 3, 5)
    assert Shuffle()(*channels.chunk(2, 1))[1, :, 2, 4].tolist() == [0, 2, 4, 6, 1, 3, 5, 7]


def test_chained_pools_are_the_stock_spp():
    ours, theirs, x = SPP(16), StockSPP(16, 16), torch.randn(2, 16, 20, 15)
    copy_state(theirs, ours)
    torch.testing.assert_close(ours(x), theirs(x))


@pytest.mark.parametrize("concatenate", [False, True])
def test_wconcat_is_equation_five(concatenate):
    block, (a, b) = WConcat(4, concatenate), torch.randn(2, 2, 4, 3, 3)
    block.weights.data = torch.tensor([3.0, 1.0])
    parts = 3 / 4.0001 * a, 1 / 4.0001 * b
    torch.testing.assert_close(block(a, b), block.conv((torch.cat(parts, 1) if concatenate else sum(parts)).relu()))


@pytest.mark.parametrize("name", ["yolo11n.yaml", "yolov6n.yaml"])
def test_a_yaml_model_decodes_like_ultralytics(name):
    ours, theirs, x = (
        own_model(name).build(3, Design()),
        DetectionModel(name, nc=3, verbose=False),
        torch.rand(2, 3, 64, 96),
    )
    theirs.model[-1].cv2[0][-1].bias.data.normal_()
    copy_state(theirs, ours)
    boxes, scores = ours.head.decode(ours.fused()(x))
    centres, sizes, expected = theirs.eval()(x)[0].transpose(1, 2).split((2, 2, 3), -1)
    torch.testing.assert_close(boxes, torch.cat((centres - sizes / 2, centres + sizes / 2), -1), atol=1e-3, rtol=0)
    torch.testing.assert_close(scores, expected)


@pytest.mark.parametrize("name", ["yolo26n.yaml", "yolov10n.yaml", "yolov8n-p6.yaml", "yolov3-tiny.yaml"])
def test_other_families_build(name):
    model = own_model(name).build(3, Design(0.5, 0.33))
    assert model.head.decode(model(torch.rand(2, 3, 128, 128)))[1].shape[-1] == 3


@pytest.mark.parametrize(
    ("name", "cause"), [("yolov8n-seg.yaml", "plain detection"), ("nothing.yaml", "neither a file")]
)
def test_yamls_that_cannot_join(name, cause):
    with pytest.raises(UserError, match=cause):
        own_model(name).build(3, NARROW)
