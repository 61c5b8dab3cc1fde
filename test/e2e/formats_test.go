package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/decant-project/decant/internal/names"
	"github.com/decant-project/decant/internal/testing/tool"
	"github.com/decant-project/decant/test/internal/rig"
)

// formatsFolder writes files to a new folder.
func formatsFolder(t *testing.T, files map[string][]byte) string {
	dir := t.TempDir()
	for name, content := range files {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return dir
}

// formatsOVA packs disks as disk1.vmdk and so on, with the manifest last.
func formatsOVA(t *testing.T, disks ...[]byte) []byte {
	files, order := map[string][]byte{}, []string{"vm.ovf"}
	var references, section string
	for i, disk := range disks {
		name := fmt.Sprintf("disk%d.vmdk", i+1)
		files[name], order = rig.Convert(t, disk, "vmdk", "-o", "subformat=streamOptimized"), append(order, name)
		files["vm.mf"] = fmt.Appendf(files["vm.mf"], "SHA256(%s)= %x\n", name, sha256.Sum256(files[name]))
		references += fmt.Sprintf(`<File ovf:id="%d" ovf:href="%s"/>`, i, name)
		section += fmt.Sprintf(`<Disk ovf:fileRef="%d"/>`, i)
	}
	files["vm.ovf"] = fmt.Appendf(nil, `<Envelope xmlns:ovf="http://schemas.dmtf.org/ovf/envelope/1"><References>%s</References><DiskSection>%s</DiskSection></Envelope>`, references, section)
	return tool.Run(t, "tar", slices.Concat([]string{"--format=ustar", "-cf-", "-C", formatsFolder(t, files)}, order, []string{"vm.mf"})...)
}

func TestFormatsImport(t *testing.T) {
	t.Parallel()
	ns := rig.NewNamespace(t)
	disk := rig.Disk(51, 6*rig.MiB)
	cloud := formatsFolder(t, map[string][]byte{"disk.raw": disk})
	tool.Run(t, "fallocate", "--dig-holes", filepath.Join(cloud, "disk.raw"))
	dirtyDevice := []rig.Option{rig.Block, rig.Class(rig.DirtyClass)}
	cases := []struct {
		name, format string
		image        []byte
		options      []rig.Option
	}{
		{"vmdk", "vmdk", rig.Convert(t, disk, "vmdk"), nil},
		{"ova", "vmdk+ova", formatsOVA(t, disk), dirtyDevice},
		{"vhd-dynamic", "vhd", rig.Convert(t, disk, "vpc", "-o", "force_size=on"), nil},
		{"vhd-fixed", "vhd", rig.Convert(t, disk, "vpc", "-o", "subformat=fixed,force_size=on"), dirtyDevice},
		{"vhdx", "vhdx+zip", rig.Pack(t, rig.Convert(t, disk, "vhdx"), "zip"), nil},
		{"vdi", "vdi", rig.Convert(t, disk, "vdi"), dirtyDevice},
		{"cloud", "raw+tar+gzip", tool.Run(t, "tar", "--format=oldgnu", "-Sczf-", "-C", cloud, "disk.raw"), nil},
	}
	for i, test := range cases {
		file := &rig.File{Data: test.image, NoRanges: i%2 == 1}
		ns.Create(rig.DataVolume(test.name, rig.HTTP(file.Publish(t)), test.options...))
	}
	for _, test := range cases {
		ns.Succeeds(test.name)
		ns.Holds(test.name, disk)
		if got := ns.Claim(test.name).Annotations[names.ImageFormat]; got != test.format {
			t.Errorf("%s is recorded as %q, want %q", test.name, got, test.format)
		}
	}
	ns.NoLitter()
}

func TestFormatsAnnotationPicksOneOfSeveralDisks(t *testing.T) {
	t.Parallel()
	ns := rig.NewNamespace(t)
	second := rig.Disk(53, 2*rig.MiB)
	source := rig.HTTP(rig.Publish(t, formatsOVA(t, rig.Disk(52, 3*rig.MiB), second)))
	ns.Create(rig.DataVolume("unsure", source), rig.DataVolume("second", source, rig.Annotate(names.Member, "disk2.vmdk")))
	ns.AwaitMessage("unsure", "disk1.vmdk", "disk2.vmdk", names.Member)
	ns.Succeeds("second")
	ns.Holds("second", second)
}
