import torch
import weft


def test_an_op_describes_its_results_in_each_layout(device):
    op = weft.compile("unsharp").as_custom_op(f"tests::unsharp_{device}")
    planes = torch.rand(3, 70, 90, device=device).permute(1, 2, 0)
    for image in (planes, planes.contiguous(), planes[:, :, 0]):
        torch.library.opcheck(op, (image,), {"amount": 0.5})
    torch.testing.assert_close(op(planes, 0.0), planes)
